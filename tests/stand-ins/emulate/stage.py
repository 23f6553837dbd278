"""Starts emulate and `kernelwatch serve`, with nothing between them."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

OWNER, STRANGER = "olga", "sam"
REPO = f"{OWNER}/kernels"
APP_ID, INSTALLATION_ID, APP_SLUG = 41, 42, "kernelwatch"
OWNER_TOKEN, WEBHOOK_SECRET = "owner-token", "webhook-secret"
CLIENT = {"client_id": "client-id", "client_secret": "client-secret"}
DEADLINE_SECONDS = 20

# The user's proxies and KERNELWATCH_* or GITHUB_* variables must not steer the programs.
ENVIRONMENT = {"PATH": os.environ["PATH"]}


class Failure(Exception):
    pass


def eventually(what: str, observe: Callable[[], object], wanted: object) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while (seen := observe()) != wanted:
        if time.monotonic() > deadline:
            raise Failure(f"{what}\n  wanted: {wanted!r}\n  seen:   {seen!r}")
        time.sleep(0.05)


def opener(*handlers: urllib.request.BaseHandler) -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), *handlers)


def call(method: str, url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Any:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json", **(headers or {})}, method=method)
    try:
        with opener().open(request, timeout=DEADLINE_SECONDS) as reply:
            return json.loads(reply.read() or "null")
    except urllib.error.HTTPError as error:
        raise Failure(f"{method} {url}: {error.code} {error.read().decode()}") from None


@dataclass
class Stage:
    binary: str
    folder: Path
    github_url: str
    server_url: str

    def github(self, method: str, path: str, **fields: object) -> Any:
        """Calls emulate as the repository's owner. A path with no leading slash is below the repository."""
        url = self.github_url + (path if path.startswith("/") else f"/repos/{REPO}/{path}")
        body = json.dumps(fields).encode() if fields else None
        return call(method, url, body, {"Authorization": f"Bearer {OWNER_TOKEN}"})

    def kernelwatch(self, *arguments: str, token: str = "") -> str:
        environment = {**ENVIRONMENT, "KERNELWATCH_SERVER": self.server_url, "KERNELWATCH_TOKEN": token}
        done = subprocess.run(
            [self.binary, *arguments],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
            check=False,
        )
        if done.returncode != 0:
            raise Failure(f"kernelwatch {' '.join(arguments)}: status {done.returncode}\n{done.stderr}")
        return done.stdout

    def expect(self, what: str, observe: Callable[[], object], wanted: object) -> None:
        """Holds only once the bot has no work left, so that a second post cannot come after the count."""

        def at_rest() -> dict[str, object]:
            return {"backlog": call("GET", f"{self.server_url}/healthz")["backlog"], "value": observe()}

        eventually(what, at_rest, {"backlog": 0, "value": wanted})
        print(f"ok: {what}", flush=True)


def seed(private_key: str, server_url: str) -> dict[str, object]:
    app = {
        "app_id": APP_ID,
        "slug": APP_SLUG,
        "name": APP_SLUG,
        "private_key": private_key,
        # As in the manifest, with `contents` raised for mend's PR.
        "permissions": {
            **dict.fromkeys(["actions", "checks", "contents", "issues", "pull_requests"], "write"),
            **dict.fromkeys(["merge_queues", "metadata"], "read"),
        },
        "events": ["issue_comment", "issues", "merge_group", "pull_request", "repository", "workflow_run"],
        "webhook_url": f"{server_url}/github/webhook",
        "webhook_secret": WEBHOOK_SECRET,
        "installations": [{"installation_id": INSTALLATION_ID, "account": OWNER}],
    }
    return {
        "tokens": {OWNER_TOKEN: {"login": OWNER}},
        "github": {
            # emulate takes any unknown token for the first user's, who must therefore have no access.
            "users": [{"login": login} for login in (STRANGER, OWNER)],
            "repos": [{"owner": OWNER, "name": REPO.split("/")[1], "private": True}],
            "apps": [app],
            "oauth_apps": [{**CLIENT, "name": APP_SLUG, "redirect_uris": [f"{server_url}/github/callback"]}],
        },
    }


def two_free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@contextmanager
def serving(command: list[str], folder: Path, ready_url: str) -> Iterator[None]:
    name = Path(command[0]).name
    log = folder / f"{name}.log"
    with log.open("w") as output:
        environment = {**ENVIRONMENT, "KERNELWATCH_LOG": "kernelwatch=debug"}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)

    def is_ready() -> bool:
        if process.poll() is not None:
            raise Failure(f"{name} ended with status {process.returncode}")
        try:
            call("GET", ready_url)
        except (OSError, Failure):
            return False
        return True

    try:
        eventually(f"{name} answers", is_ready, True)
        yield
    except Exception:
        # Our own polling would drown the rest.
        lines = [line for line in log.read_text().splitlines() if "/healthz" not in line]
        print(f"--- log of {name}", *lines, sep="\n", file=sys.stderr)
        raise
    finally:
        process.kill()
        process.wait()


@contextmanager
def staged(binary: str, emulate: str, folder: Path) -> Iterator[Stage]:
    github_port, server_port = two_free_ports()
    stage = Stage(binary, folder, f"http://127.0.0.1:{github_port}", f"http://127.0.0.1:{server_port}")
    key = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"], text=True)
    (folder / "seed.json").write_text(json.dumps(seed(key, stage.server_url)))
    credentials = {"id": APP_ID, "pem": key, "webhook_secret": WEBHOOK_SECRET, **CLIENT}
    (folder / "kernelwatch-app.json").touch(mode=0o600)
    (folder / "kernelwatch-app.json").write_text(json.dumps(credentials))

    github = [emulate, "start", "--service", "github", "--seed", "seed.json", "--host", "127.0.0.1"]
    github += ["--port", str(github_port), "--base-url", stage.github_url]
    server = [binary, "serve", "--listen", f"127.0.0.1:{server_port}"]
    server += ["--github-api-url", stage.github_url, "--github-pause", "0"]
    with (
        serving(github, folder, f"{stage.github_url}/meta"),
        serving(server, folder, f"{stage.server_url}/healthz"),
    ):
        yield stage
