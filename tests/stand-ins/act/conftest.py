import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from services import Services
from world import HERE, ROOT, TAG, TARGET, Actions, Repository, Server, run


def pytest_configure() -> None:
    _heading, *routes = Path("/proc/net/route").read_text().splitlines() or [""]
    if routes:
        raise pytest.UsageError("act must not reach a network; start these tests with .ci/act")


@pytest.fixture(scope="session")
def services(tmp_path_factory: pytest.TempPathFactory) -> Services:
    return Services(tmp_path_factory.mktemp("services"))


@pytest.fixture(scope="session")
def released_action(tmp_path_factory: pytest.TempPathFactory, services: Services) -> Path:
    """The action's files, from which .ci/archive has made the mirror's release."""
    folder = tmp_path_factory.mktemp("action")
    # act copies an action for every job, so what no job reads is left out.
    for name in run(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard", ":!tests").splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    run(folder, ".ci/archive", TARGET, services.downloads / "releases" / TAG)
    shutil.rmtree(folder / "target")
    return folder


@pytest.fixture
def repository(tmp_path: Path) -> Repository:
    return Repository(tmp_path / "origin", HERE / "project")


@pytest.fixture
def actions(tmp_path: Path, released_action: Path, services: Services, repository: Repository) -> Actions:
    return Actions(tmp_path, released_action, services, repository)


@pytest.fixture
def server(tmp_path: Path, services: Services) -> Iterator[Server]:
    server = Server(tmp_path, services)
    yield server
    server.process.terminate()
    server.process.wait()
