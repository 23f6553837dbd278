"""Which kernelwatch the action installs, and how often it builds one."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from world import HERE, TAG, TARGET, VARIABLES, Actions, Played, run

COMMIT = "1234567890" * 4
ARCHIVE = f"kernelwatch-{TARGET}.tar.gz"


def install(
    actions: Actions, uses: str, inputs: dict[str, str], runner: str = "gpu-1", variables: dict[str, str] | None = None
) -> Played:
    given = "".join(f"          {name}: '{value}'\n" for name, value in inputs.items())
    workflow = f"""
on: push
jobs:
  install:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - uses: {uses}
        with:
{given}          run: echo "Installed from $INSTALLED_FROM" && echo PASS
"""
    variables = {"RUSTUP_UPDATE_ROOT": f"{actions.services.url}/no-rustup", **(variables or {})}
    return actions.play(workflow, actions.repository.event("push"), runner=runner, **variables)


def at(ref: str) -> str:
    return f"OWNER/kernelwatch@{ref}"


def mirror(actions: Actions, folder: str = "releases") -> dict[str, str]:
    return {"releases": f"{actions.services.url}/{folder}"}


def builds(actions: Actions) -> list[dict[str, str]]:
    """The variables of each build so far."""
    notes = [path.read_text().splitlines() for path in actions.builds.iterdir()]
    return [dict(line.partition("=")[::2] for line in lines) for lines in notes]


def assert_installed(played: Played, origin: str) -> None:
    assert played.results == ["success"]
    assert f"Installed from {origin}" in played.log


def assert_refused(played: Played, reason: str) -> None:
    assert played.results == ["failure"]
    assert reason in played.errors[0]


def change_source(actions: Actions, name: str) -> None:
    """Leaves the version as it is."""
    actions.action = Path(shutil.copytree(actions.action, actions.folder / name))
    (actions.action / "src" / f"{name}.rs").write_text("// New\n")


@pytest.mark.parametrize("ref", [TAG, COMMIT])
def test_a_ref_with_the_releases_source_gets_the_release(actions: Actions, ref: str) -> None:
    assert_installed(install(actions, at(ref), mirror(actions)), "release")


def test_a_tag_with_no_release_is_built(actions: Actions) -> None:
    assert_installed(install(actions, at(TAG), mirror(actions, "empty")), "source")


def test_an_installed_binary_is_used_as_it_is(actions: Actions) -> None:
    run(actions.folder, "launcher", "the runner's image", "image")
    path = {"PATH": f"{actions.folder / 'image'}:{VARIABLES['PATH']}"}
    assert_installed(install(actions, at("main"), {"version": "installed"}, variables=path), "the runner's image")


def test_a_later_commit_is_built_once(actions: Actions) -> None:
    change_source(actions, "later")
    assert_installed(install(actions, at("main"), mirror(actions)), "source")
    assert_installed(install(actions, at("main"), mirror(actions), runner="new"), "source")
    assert len(builds(actions)) == 1

    [entry] = actions.cache.iterdir()
    shutil.rmtree(entry)
    for runner in ("gpu-1", "new"):
        assert_installed(install(actions, at("main"), mirror(actions), runner=runner), "source")
    assert len(builds(actions)) == 1

    change_source(actions, "latest")
    assert_installed(install(actions, at("main"), mirror(actions)), "source")
    assert len(builds(actions)) == 2


def test_two_jobs_at_once_share_a_build(actions: Actions) -> None:
    def job(_: int) -> Played:
        return install(actions, at("main"), mirror(actions, "empty"), variables={"STAND_IN_BUILD_SECONDS": "3"})

    with ThreadPoolExecutor() as pool:
        for played in pool.map(job, range(2)):
            assert_installed(played, "source")
    assert len(builds(actions)) == 1


def test_a_release_that_is_named_is_never_replaced_by_a_build(actions: Actions) -> None:
    change_source(actions, "later")
    checksum = (actions.services.downloads / "releases" / TAG / f"{ARCHIVE}.sha256").read_text().split()[0]
    for named in ({"version": TAG}, {"checksum": checksum}):
        assert_installed(install(actions, at("main"), mirror(actions) | named), "release")
        assert_refused(install(actions, at("main"), mirror(actions, "empty") | named), "cannot download")
    assert_refused(install(actions, at(TAG), mirror(actions) | {"checksum": "0" * 64}), "the SHA-256")
    assert not builds(actions)


def test_a_damaged_release_is_refused(actions: Actions) -> None:
    downloads = actions.services.downloads
    shutil.copytree(downloads / "releases", downloads / "damaged")
    (downloads / "damaged" / TAG / ARCHIVE).write_text("Something else")
    assert_refused(install(actions, at(COMMIT), mirror(actions, "damaged")), "the SHA-256")
    assert not builds(actions)


def test_a_local_action_is_built_apart_from_its_repository(actions: Actions) -> None:
    shutil.copytree(actions.action, actions.repository.folder, dirs_exist_ok=True)
    actions.repository.commit("Vendor the action", {"rust-toolchain": "1.60\n"})
    settings = dict.fromkeys(
        ["RUSTFLAGS", "RUSTUP_TOOLCHAIN", "CARGO_TARGET_DIR", "CARGO_BUILD_TARGET", "CFLAGS"], "odd"
    )
    assert_installed(install(actions, "./", {}, variables=settings), "source")
    [build] = builds(actions)
    assert not settings.keys() & build.keys()
    assert not Path(build["FOLDER"]).is_relative_to(build["GITHUB_WORKSPACE"])


def test_an_old_rust_is_replaced_for_the_build_alone(actions: Actions) -> None:
    old = {"STAND_IN_RUST": "1.80.1"}
    assert_refused(install(actions, at("main"), mirror(actions, "empty"), variables=old), "needs Rust")

    folder = actions.services.downloads / "rustup/dist" / TARGET
    folder.mkdir(parents=True)
    shutil.copy(HERE / "bin/rustup-init", folder)
    with_rustup = old | {"RUSTUP_UPDATE_ROOT": f"{actions.services.url}/rustup"}
    assert_installed(install(actions, at("main"), mirror(actions, "empty"), variables=with_rustup), "source")
    [build] = builds(actions)
    for name in ("CARGO", "CARGO_HOME", "RUSTUP_HOME"):
        assert Path(build[name]).is_relative_to(build["RUNNER_TEMP"])
