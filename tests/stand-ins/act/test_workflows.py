"""The workflows that users copy, each through to a verdict."""

import re
from pathlib import Path

import pytest

from world import BINARY, REPO, ROOT, Actions, Repository, Server, replaced, run

H100 = "--matrix=device:h100"
BREAK_ADD = {"kernels/add": "wrong\n"}
BREAK_EXP = {"kernels/exp": "wrong\n"}
HARMLESS = {"README": "Kernels\n"}


def changes(server: Server, number: int) -> dict[str, tuple[str, str | None]]:
    return {change["test"]: (change["kind"], change["cause"]) for change in server.verdict(number)["changes"]}


def push(actions: Actions, server: Server) -> None:
    played = actions.play(actions.example("workflows/trunk.yml", server), actions.repository.event("push"), H100)
    assert played.results == ["success"]


def test_a_push_finds_the_commit_that_broke_trunk(actions: Actions, repository: Repository, server: Server) -> None:
    trunk = actions.example("workflows/trunk.yml", server)
    green = actions.play(trunk, repository.event("push"), H100)
    assert green.results == ["success"]
    assert (green.outputs["conclusion"], green.outputs["url"]) == ("success", f"{server.url}/{REPO}/runs/1")
    assert not any(green.artifacts.iterdir())
    page = server.page(1)
    assert (page["run"]["role"], page["run"]["commit"]) == ("main", repository.git("rev-parse", "main"))
    assert (page["run"]["counts"], page["runners"]) == ({"pass": 2}, ["gpu-1"])

    repository.commit("Tidy")
    culprit = repository.commit("Make exp faster", BREAK_EXP)
    repository.commit("Tidy again")
    red = actions.play(trunk, repository.event("push"), H100)
    assert (red.results, red.outputs["conclusion"]) == (["failure"], "failure")
    assert changes(server, 2) == {"exp": ("new-fail", "code")}
    assert culprit in str(server.verdict(2)["changes"][0]["culprit"])
    assert f"culprit: {culprit[:7]}" in red.log
    assert "new FAIL `exp`, cause: code" in red.summary


def test_a_pr_is_blocked_only_by_what_it_broke(actions: Actions, repository: Repository, server: Server) -> None:
    base = repository.commit("Make exp faster", BREAK_EXP)
    push(actions, server)
    pr = actions.example("workflows/pr.yml", server)

    innocent = actions.play(pr, repository.pull_request(7, HARMLESS), H100)
    assert (innocent.results, innocent.outputs["conclusion"]) == (["success"], "success")
    assert changes(server, 2)["exp"][0] == "still-failing"

    event = repository.pull_request(8, BREAK_ADD)
    guilty = actions.play(pr, event, H100)
    assert (guilty.results, guilty.outputs["conclusion"]) == (["failure"], "failure")
    assert changes(server, 3)["add"] == ("new-fail", "code")
    assert "add is wrong" in guilty.summary
    page = server.page(3)
    assert (page["pr"], page["base"], page["run"]["commit"]) == (8, base, event.payload["pull_request"]["head"]["sha"])


def test_a_forks_pr_leaves_an_artifact(actions: Actions, repository: Repository, server: Server) -> None:
    repository.commit("Make exp faster", BREAK_EXP)
    push(actions, server)
    pr = actions.example("workflows/pr.yml", server)
    assert actions.play(pr, repository.pull_request(7, HARMLESS, is_from_fork=True), H100).results == ["success"]

    guilty = actions.play(pr, repository.pull_request(8, BREAK_ADD, is_from_fork=True), H100)
    assert guilty.results == ["failure"]
    assert "url" not in guilty.outputs
    [bundle] = guilty.artifacts.glob("*/bundle.zip")
    # Like Enterprise Server, act has no `job.check_run_id`.
    assert re.fullmatch(r"kernelwatch-0-1-\w{6}", bundle.parent.name)

    # A server with an App would fetch it by itself.
    run(bundle.parent, BINARY, "upload", "--server", server.url, bundle, KERNELWATCH_TOKEN=server.token)
    assert (server.page(2)["pr"], server.verdict(2)["conclusion"]) == (8, "failure")
    assert changes(server, 2)["add"] == ("new-fail", "code")


def test_enterprise_server_gets_a_bundle_and_no_artifact(
    actions: Actions, repository: Repository, server: Server
) -> None:
    event = repository.pull_request(7, HARMLESS, is_from_fork=True)
    pr = actions.example("workflows/pr.yml", server)
    played = actions.play(pr, event, H100, "--github-instance=github.example.org")
    assert played.results == ["success"]
    assert played.outputs["unsent"].endswith(f"/{played.outputs['artifact']}/bundle.zip")
    assert not any(played.artifacts.iterdir())


def test_a_control_run_tests_the_old_commit(actions: Actions, repository: Repository, server: Server) -> None:
    old = repository.commit("Make exp faster", BREAK_EXP)
    repository.commit("Mend exp", {"kernels/exp": "right\n"})
    push(actions, server)
    # Dispatched by hand, it answers no request, and so needs a token.
    control = replaced(
        actions.example("workflows/control.yml", server), "gate:", f"token: {server.token}\n          gate:"
    )
    control += '      - if: always()\n        run: echo "Left at $(git log -1 --format=%s)"\n'
    played = actions.play(
        control, repository.event("workflow_dispatch", inputs={"commit": old, "lane": "kernels/h100"})
    )
    assert played.results == ["success", "failure"]
    stored = server.page(2)["run"]
    assert (stored["role"], stored["commit"], stored["counts"]) == ("control run of main", old, {"pass": 1, "fail": 1})
    assert "Left at Mend exp" in played.log


def test_a_night_records_each_toolkit(actions: Actions, repository: Repository, server: Server, tmp_path: Path) -> None:
    for version in ("12.4", "13.0"):
        nvcc = tmp_path / f"cuda-{version}/bin/nvcc"
        nvcc.parent.mkdir(parents=True)
        nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {version}, V{version}.1'\n")
        nvcc.chmod(0o755)
    nightly = replaced(actions.example("workflows/nightly.yml", server), "/usr/local", str(tmp_path))
    # With no compiler the canary cannot run, which must not pass for success.
    played = actions.play(nightly, repository.event("schedule"), H100, KERNELWATCH_NVRTC=str(tmp_path / "missing"))
    assert played.results == ["failure", "failure"]
    pages = [server.page(number) for number in range(1, 5)]
    kernels = [page for page in pages if page["lane"]["suite"] == "kernels"]
    assert sorted((page["run"]["environment"]["toolkit"], page["conclusion"]) for page in kernels) == [
        ("12.4.1", "success"),
        ("13.0.1", "success"),
    ]
    assert [page["conclusion"] for page in pages if page["lane"]["suite"] == "canary"] == ["incomplete"] * 2


def test_with_no_server_a_pr_is_blocked_only_by_what_it_broke(actions: Actions, repository: Repository) -> None:
    workflow = actions.example("workflows/no-server.yml")
    green = actions.play(workflow, repository.event("push"))
    assert green.results == ["success"]
    assert "2 pass" in green.summary

    guilty = actions.play(workflow, repository.pull_request(7, BREAK_ADD))
    assert guilty.results == ["failure"]
    assert "`add is wrong` | The base passes" in guilty.summary
    assert any("add is wrong" in error and "The base passes" in error for error in guilty.errors)
    assert guilty.outputs["conclusion"] == "failure"

    repository.commit("Make exp faster", BREAK_EXP)
    innocent = actions.play(workflow, repository.pull_request(8, HARMLESS))
    assert innocent.results == ["success"]
    assert "`exp is wrong` | The base fails alike" in innocent.summary
    assert (innocent.errors, innocent.outputs["conclusion"]) == ([], "success")

    assert actions.play(workflow, repository.pull_request(9, BREAK_ADD)).results == ["failure"]


@pytest.mark.parametrize(
    ("harness", "counts"),
    [
        ("pytest", {"pass": 2, "xfail": 1}),
        ("lit", {"pass": 1, "xpass": 1}),
        # One GoogleTest case, and the binary that holds it.
        ("ctest", {"pass": 1, "fail": 2}),
    ],
)
def test_a_set_up_stores_its_results(
    actions: Actions, server: Server, tmp_path: Path, harness: str, counts: dict[str, int]
) -> None:
    example = ROOT / "examples" / harness
    actions.repository = Repository(tmp_path / harness, example)
    actions.repository.commit(
        "Add the settings", {".github/kernelwatch.toml": (example / "kernelwatch.toml").read_text()}
    )
    played = actions.play(actions.example(f"examples/{harness}/workflow.yml", server), actions.repository.event("push"))
    # A lane's first run is its baseline, so what is red there blocks nothing.
    assert (played.results, played.outputs["conclusion"]) == (["success"], "success")
    page = server.page(1)
    assert (page["lane"]["suite"], page["run"]["counts"]) == (harness, counts)
