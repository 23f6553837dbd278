"""The Windows branch of run.sh. act takes the runner's OS from the host, so the script is started directly."""

import shutil
from pathlib import Path

from world import ROOT, VARIABLES, run


def test_the_build_and_the_tests_get_the_bash_that_is_running(tmp_path: Path) -> None:
    tools = tmp_path / "Program Files"
    run(tmp_path, "launcher", "release", tools)
    bash = shutil.which("bash")
    for name, script in {
        "cygpath": f'case $2 in */bash) echo "{tools}/bash" ;; *) echo "$2" ;; esac',
        "bash.exe": f'STARTED_BY=bash.exe exec {bash} "$@"',
    }.items():
        (tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (tools / name).chmod(0o755)
    run(
        tmp_path,
        ROOT / "workflows/action/run.sh",
        PATH=f"{tools}:{VARIABLES['PATH']}",
        RUNNER_OS="Windows",
        RUNNER_TEMP=str(tools),
        GITHUB_OUTPUT=str(tmp_path / "outputs"),
        INPUT_BUILD="""echo "it's built" >said\necho "by $STARTED_BY" >>said""",
        INPUT_RUN='echo "and tested by $STARTED_BY" >>said && echo PASS',
    )
    assert (tmp_path / "said").read_text() == "it's built\nby bash.exe\nand tested by bash.exe\n"
