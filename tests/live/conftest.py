import pytest

from tests.live.case import Case


@pytest.fixture(scope="session")
def case(tmp_path_factory: pytest.TempPathFactory) -> Case:
    return Case.simulate(tmp_path_factory.mktemp("live") / "case", areas=4, days=10)
