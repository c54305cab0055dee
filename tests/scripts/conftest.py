import pytest

from harness.launch import BIN, LOOPBACK, NO_MEMORY_HOOKS


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Sets up what a script would find, for a test that calls the package in its own process."""
    monkeypatch.chdir(tmp_path)
    for name, value in {**LOOPBACK, **NO_MEMORY_HOOKS, "COVEY": str(BIN / "covey")}.items():
        monkeypatch.setenv(name, value)
