"""A digest of gonet's own code, so that nothing cached outlives the code that made it."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent


@cache
def source_digest(*patterns: str) -> str:
    """Covers the files that match these glob patterns, relative to the package."""
    files = sorted(file for pattern in patterns for file in PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
