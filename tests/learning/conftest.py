import pytest

from tests.learning.office import Office


@pytest.fixture
def office(policyeval, tmp_path):
    return Office(policyeval, tmp_path)
