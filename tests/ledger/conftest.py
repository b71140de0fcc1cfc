import pytest

from ledger.workshop import open_workshop


@pytest.fixture
def shop(tmp_path):
    with open_workshop(tmp_path) as workshop:
        yield workshop
