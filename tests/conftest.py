import pytest


@pytest.fixture(scope="session", autouse=True)
def fresh_disk_cache(tmp_path_factory):
    """A run neither trusts the user's cache nor fills it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
