import tempfile
from pathlib import Path

import pytest
from installing import build_wheel


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="overspill-test-", dir="/var/tmp") as name:
        yield Path(name)


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("dist"))
