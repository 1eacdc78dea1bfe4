import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never read or fill the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GONET_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real games and reference planes, which are not gonet's to publish."""
    if not (folder := os.environ.get("GONET_TEST_DATA")):
        pytest.skip("set GONET_TEST_DATA to the folder of reference games and planes")
    return Path(folder)
