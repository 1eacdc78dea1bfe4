"""Finding record files in folders and archives. Archives are read as streams, never unpacked to disk."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Generic, TypeVar, cast

from gonet.data.report import printable
from gonet.errors import GonetError

MAX_LAYERS = 6  # of archives and compression, one inside another; a .tar.gz is two
MAX_EXPANSION = 200  # times the size of the file on disk; real collections expand about five times
FREE_EXPANDED_BYTES = 64 << 20  # any file may expand this far
MAX_INNER_ZIP_BYTES = 256 << 20  # a zip's index is at its end, so one inside an archive is held in memory

SGF_SUFFIXES = (".sgf", ".sgfs", ".mgt")
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
TAR_SHORTHANDS = {".tgz": ".tar.gz", ".tbz": ".tar.bz2", ".tbz2": ".tar.bz2", ".txz": ".tar.xz"}
UNSUPPORTED = {
    ".7z": "a .7z archive: unpack it (7z x FILE) and give the folder",
    ".rar": "a .rar archive: unpack it (unrar x FILE) and give the folder",
    ".zst": "a .zst file: decompress it (unzstd FILE) and give the result",
    ".gib": "a Tygem .gib record: convert it to SGF first, for example with Sabaki",
    ".ngf": "a WBaduk .ngf record: convert it to SGF first, for example with Sabaki",
}
KNOWN_SUFFIXES = (*SGF_SUFFIXES, *DECOMPRESSORS, *TAR_SHORTHANDS, *UNSUPPORTED, ".tar", ".zip")

# zipfile raises RuntimeError for a password, and its subclass NotImplementedError for a rare method.
READ_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)
UNREADABLE = "damaged, encrypted or not what its name says: fetch or unpack it again"

StrPath = str | os.PathLike[str]
Item = TypeVar("Item")


def record_files(paths: Iterable[StrPath]) -> list[Path]:
    """The files named, and the records and archives under the folders named, in a fixed order.

    Raises GonetError for a path that is missing or in a format that gonet does not read.
    """
    files: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            files += _walk(path, visited=set())
        elif not path.exists():
            raise GonetError(f"{printable(str(path))} does not exist: check the path")
        elif advice := UNSUPPORTED.get(path.suffix.lower()):
            raise GonetError(f"{printable(str(path))} is {advice}")
        else:
            files.append(path)
    return files


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:  # links may form a loop
        return
    visited.add(real)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder  # opening it fails too, which puts it in the report
        return
    for entry in entries:
        if entry.is_dir():
            if not entry.name.startswith(".") and entry.name != "__MACOSX":
                yield from _walk(folder / entry.name, visited)
        elif _is_wanted(entry.name) and (entry.is_file() or not Path(entry).exists()):  # no pipes
            yield folder / entry.name


def _is_wanted(name: str) -> bool:
    """macOS leaves a "._" file of metadata beside each file that it copies or archives."""
    return name.lower().endswith(KNOWN_SUFFIXES) and not name.rpartition("/")[2].startswith("._")


class _ExpandsTooFar(Exception):
    """Ends the whole file on disk, where other errors end only one member."""


class _Metered:
    """A stream that reports how many bytes are read from it."""

    def __init__(self, stream: IO[bytes], on_read: Callable[[int], object]) -> None:
        self._stream, self._on_read = stream, on_read

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size)
        self._on_read(len(data))
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _metered(stream: IO[bytes], on_read: Callable[[int], object]) -> IO[bytes]:
    return cast(IO[bytes], _Metered(stream, on_read))


class Unpacker(Generic[Item]):
    """Gives each SGF stream in a file to `read(stream, name)`, and each failure to `skip(name, reason)`."""

    def __init__(
        self, read: Callable[[IO[bytes], str], Iterator[Item]], skip: Callable[[str, str], None]
    ) -> None:
        self._read, self._skip = read, skip
        self._bytes_left = 0

    def unpack(self, path: Path, on_read: Callable[[int], object]) -> Iterator[Item]:
        """Yields what `read` does. `on_read` gets the count of bytes each time some come from the disk."""
        try:
            with path.open("rb") as file:
                self._bytes_left = max(FREE_EXPANDED_BYTES, MAX_EXPANSION * path.stat().st_size)
                yield from self._open(lambda: _metered(file, on_read), str(path), path.name.lower(), 0)
        except _ExpandsTooFar:
            self._skip(str(path), f"expands over {MAX_EXPANSION} times (the rest of the file is not read)")
        except OSError as error:
            self._skip(str(path), f"cannot be opened: {error.strerror}")

    def _spend(self, count: int) -> None:
        self._bytes_left -= count
        if self._bytes_left < 0:
            raise _ExpandsTooFar

    def _open(self, opener: Callable[[], Any], name: str, kind: str, layers: int) -> Iterator[Item]:
        """`kind` is the name in lower case, less the suffixes of the layers already opened."""
        stem, suffix = os.path.splitext(kind)  # noqa: PTH122 (once a record, and pathlib is slow)
        if suffix in TAR_SHORTHANDS:
            yield from self._open(opener, name, stem + TAR_SHORTHANDS[suffix], layers)
        elif suffix in UNSUPPORTED:
            self._skip(name, UNSUPPORTED[suffix])
        elif layers > MAX_LAYERS:
            self._skip(name, f"inside over {MAX_LAYERS} layers of archives: unpack the outer ones")
        else:
            try:
                stream = opener()
                if decompress := DECOMPRESSORS.get(suffix):
                    expanded = _metered(decompress(stream), self._spend)
                    yield from self._open(lambda: expanded, name, stem, layers + 1)
                elif suffix in (".tar", ".zip"):
                    yield from self._open_archive(stream, name, suffix, layers)
                else:
                    yield from self._read(stream, name)
            except READ_ERRORS:
                self._skip(name, UNREADABLE)

    def _open_archive(self, stream: IO[bytes], name: str, suffix: str, layers: int) -> Iterator[Item]:
        if suffix == ".zip" and layers:
            stream = io.BytesIO(content := stream.read(MAX_INNER_ZIP_BYTES + 1))
            if len(content) > MAX_INNER_ZIP_BYTES:
                self._skip(name, f"a zip of over {MAX_INNER_ZIP_BYTES >> 20} MB in an archive: unpack that")
                return
        has_records = False
        for member, opener in self._zip_members(stream) if suffix == ".zip" else self._tar_members(stream):
            if _is_wanted(member):
                has_records = True
                yield from self._open(opener, f"{name}/{member}", member.lower(), layers + 1)
        if not has_records:
            self._skip(name, "an archive with no .sgf files, or a damaged one")

    def _zip_members(self, stream: IO[bytes]) -> Iterator[tuple[str, Callable[[], Any]]]:
        def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
            self._spend(member.file_size)  # zipfile gives no more than the size declared
            return archive.open(member)

        with zipfile.ZipFile(stream) as archive:
            for member in archive.infolist():
                yield member.filename, partial(open_member, member)

    def _tar_members(self, stream: IO[bytes]) -> Iterator[tuple[str, Callable[[], Any]]]:
        # Without ignore_zeros, a damaged header would pass for the end of the archive.
        with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
                if member.isfile() and not member.issparse():
                    yield member.name, partial(archive.extractfile, member)
