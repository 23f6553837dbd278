"""A repository, a kernelwatch server, and act as the runner between them."""

import itertools
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from services import Services

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BINARY = os.environ["KERNELWATCH_BINARY"]
REPO = "acme/kernels"
TARGET = f"{os.uname().machine}-unknown-linux-gnu"
TAG = "v" + re.findall(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[0]

# Nothing else of the caller's environment reaches a job, not even when the caller is a job itself.
VARIABLES = {
    "PATH": f"{HERE / 'bin'}:{os.environ['PATH']}",
    "KERNELWATCH_BINARY": BINARY,
    # Hides the machine's OpenCL drivers, which are slow to probe.
    "OCL_ICD_VENDORS": str(HERE / "bin"),
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Example" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "example@example.org" for who in ("AUTHOR", "COMMITTER")},
}


def run(folder: Path, *command: str | Path, **variables: str) -> str:
    environment = VARIABLES | variables
    return subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.strip()


def replaced(text: str, old: str, new: str) -> str:
    assert old in text
    return text.replace(old, new)


@dataclass
class Event:
    name: str
    ref: str
    sha: str
    payload: dict[str, Any] = field(default_factory=dict)
    is_from_fork: bool = False


class Repository:
    """The repository as GitHub holds it."""

    def __init__(self, folder: Path, files: Path) -> None:
        self.folder = folder
        shutil.copytree(files, folder)
        self.git("init", "--quiet", "--initial-branch", "main")
        self.commit("Start")

    def git(self, *arguments: str) -> str:
        return run(self.folder, "git", *arguments)

    def commit(self, subject: str, files: dict[str, str] | None = None) -> str:
        for name, text in (files or {}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def event(self, name: str, **payload: object) -> Event:
        return Event(name, "refs/heads/main", self.git("rev-parse", "main"), payload)

    def pull_request(self, number: int, files: dict[str, str], *, is_from_fork: bool = False) -> Event:
        """The job of a PR checks out a merge of its head into the base."""
        base, ref = self.git("rev-parse", "main"), f"refs/pull/{number}/merge"
        self.git("checkout", "--quiet", "--detach")
        head = self.commit(f"PR {number}", files)
        merge = self.git("commit-tree", "-p", base, "-p", head, "-m", "Merge", "HEAD^{tree}")
        self.git("update-ref", ref, merge)
        self.git("checkout", "--quiet", "main")
        pull = {"number": number, "head": {"ref": "topic", "sha": head}, "base": {"ref": "main", "sha": base}}
        return Event("pull_request", ref, merge, {"number": number, "pull_request": pull}, is_from_fork)


class Server:
    def __init__(self, folder: Path, services: Services) -> None:
        self.token = run(folder, BINARY, "repo", "add", REPO, "--public")
        log = folder / "server.log"
        with log.open("w") as output:
            command = [BINARY, "serve", "--listen", "127.0.0.1:0", "--oidc-issuer", services.url]
            self.process = subprocess.Popen(command, cwd=folder, env=VARIABLES, stdout=output, stderr=output)
        while not (listening := re.search(r"listening on (\S+)\n", log.read_text())):
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.05)
        self.url = listening[1]

    def get(self, path: str) -> Any:
        with urlopen(f"{self.url}/api/v1/{path}") as reply:
            return json.load(reply)

    def page(self, number: int) -> Any:
        return self.get(f"repos/{REPO}/runs/{number}")

    def verdict(self, number: int) -> Any:
        return self.get(f"runs/{number}/verdict")


@dataclass
class Played:
    """A workflow run, read from act's log."""

    records: list[dict[str, Any]]
    artifacts: Path

    def commands(self, name: str) -> list[dict[str, Any]]:
        return [record for record in self.records if record.get("command") == name]

    @property
    def results(self) -> list[str]:
        """Of each job that ran. It is empty if act could not play the workflow."""
        return [record["jobResult"] for record in self.records if record.get("jobResult") in ("success", "failure")]

    @property
    def log(self) -> str:
        return "\n".join(record["msg"].rstrip() for record in self.records)

    @property
    def summary(self) -> str:
        return "".join(dict.fromkeys(record["content"] for record in self.commands("summary")))

    @property
    def outputs(self) -> dict[str, str]:
        """The last value that any step gave each name."""
        return {record["name"]: record["arg"] for record in self.commands("set-output") if record["arg"]}

    @property
    def errors(self) -> list[str]:
        return [record["arg"] for record in self.commands("error")]


class Actions:
    """Plays a repository's workflows."""

    def __init__(self, folder: Path, action: Path, services: Services, repository: Repository) -> None:
        self.folder, self.action, self.services, self.repository = folder, action, services, repository
        self.cache, self.builds = folder / "cache", folder / "builds"
        self.cache.mkdir()
        self.builds.mkdir()
        self.run_ids = itertools.count(100)

    def example(self, path: str, server: Server | None = None) -> str:
        """A workflow that users copy, with a server and a mirror of the releases that can be reached from here."""
        text = (ROOT / path).read_text()
        step = f"uses: OWNER/kernelwatch@{TAG}\n        with:\n"
        text = replaced(text, step, f"{step}          releases: {self.services.url}/releases\n")
        return replaced(text, "https://ci.example.org", server.url) if server else text

    def stand_ins(self, workflow: str) -> dict[str, Path]:
        """The folder for each `OWNER/NAME@REF` that the workflow or the action uses."""
        used = re.findall(r"uses: (\w+)/([\w-]+)\S*@(\S+)", workflow + (self.action / "action.yml").read_text())
        return {
            f"{owner}/{name}@{ref}": self.action if name == "kernelwatch" else HERE / "actions" / name
            for owner, name, ref in used
        }

    def play(self, workflow: str, event: Event, *flags: str, runner: str = "gpu-1", **variables: str) -> Played:
        """Jobs on one `runner` share its tool cache."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "workflow.yml").write_text(workflow)
        (folder / "event.json").write_text(json.dumps(event.payload))
        (folder / "artifacts").mkdir()
        # act drops what it has not read yet when a step fails.
        (folder / "linger.sh").write_text("trap '[ $? = 0 ] || sleep 0.2' EXIT\n")
        run_id = str(next(self.run_ids))
        variables |= {
            "BASH_ENV": str(folder / "linger.sh"),
            "GITHUB_REPOSITORY": REPO,
            "GITHUB_REF": event.ref,
            "SHA_REF": event.sha,
            "GITHUB_RUN_ID": run_id,
            "RUNNER_NAME": runner,
            "STAND_IN_ORIGIN": self.repository.folder.as_uri(),
            "STAND_IN_ARTIFACTS": str(folder / "artifacts"),
            "STAND_IN_CACHE": str(self.cache),
            "STAND_IN_BUILDS": str(self.builds),
        }
        if "id-token: write" in workflow and not event.is_from_fork:
            claims = {
                "event_name": event.name,
                "ref": event.ref,
                "sha": event.sha,
                "run_id": run_id,
                "run_attempt": "1",
            }
            variables |= self.services.grant_id_token({"repository": REPO, "repository_id": "1", **claims})
        command = [
            *("act", event.name, "--json", "--workflows=workflow.yml", "--eventpath=event.json"),
            *("--platform=self-hosted=-self-hosted", "--container-daemon-socket=-"),
            *("--no-skip-checkout", "--no-cache-server", f"--action-cache-path={self.folder / runner}"),
            *(f"--local-repository={name}={path}" for name, path in self.stand_ins(workflow).items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *flags,
        ]
        environment = VARIABLES | {"HOME": str(folder), "ACT_DISABLE_VERSION_CHECK": "1"}
        act = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
        records = [json.loads(line) for line in act.stdout.splitlines() if line.startswith("{")]
        played = Played(records, folder / "artifacts")
        # pytest shows it if the test fails.
        print(played.log, act.stderr, sep="\n")
        return played
