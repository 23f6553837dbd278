"""Takes the bot through a repository's life on emulate. `.ci/emulate` runs it.

Usage: scenario.py BINARY EMULATE FOLDER

emulate has no Actions runner, so the reports are made up here, and uploaded with a token.
"""

import base64
import hmac
import html
import json
import re
import signal
import sys
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from stage import (
    APP_ID,
    APP_SLUG,
    DEADLINE_SECONDS,
    INSTALLATION_ID,
    OWNER,
    REPO,
    STRANGER,
    WEBHOOK_SECRET,
    Failure,
    Stage,
    call,
    opener,
    staged,
)

BOT = f"{APP_SLUG}[bot]"
SETTINGS_PATH, SETTINGS = ".github/kernelwatch.toml", "open_prs = true\n"
MARK = "# XFAIL: *\n"
FILES = {
    SETTINGS_PATH: SETTINGS,
    "test/add.test": "# RUN: kernel add\n",
    "test/mul.test": "# RUN: kernel mul\n",
    "test/tanh.test": f"{MARK}# RUN: kernel tanh\n",
}
USUAL_RESULTS = {"add": "PASS", "mul": "PASS", "tanh": "XFAIL"}
CLEAN_RUNS = 3  # The default of `clean_runs`.


class Project:
    """What a repository's people and its CI do."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.token = stage.kernelwatch("token", "add", REPO).strip()
        (stage.folder / "settings.toml").write_text(SETTINGS)

    def tip(self, branch: str) -> str:
        return str(self.stage.github("GET", f"git/ref/heads/{branch}")["object"]["sha"])

    def push(self, branch: str, path: str, text: str) -> str:
        tree = self.stage.github("GET", f"git/trees/{self.tip(branch)}?recursive=1")["tree"]
        replaced = next(({"sha": entry["sha"]} for entry in tree if entry["path"] == path), {})
        content = base64.b64encode(text.encode()).decode()
        self.stage.github("PUT", f"contents/{path}", message=f"Edit {path}", branch=branch, content=content, **replaced)
        return self.tip(branch)

    def files(self, commit: str) -> dict[str, str]:
        tree = self.stage.github("GET", f"git/trees/{commit}?recursive=1")["tree"]
        blobs = {entry["path"]: entry["sha"] for entry in tree if entry["type"] == "blob"}
        return {
            path: base64.b64decode(self.stage.github("GET", f"git/blobs/{sha}")["content"]).decode()
            for path, sha in blobs.items()
        }

    def upload(self, commit: str, flags: list[str], **unusual: str) -> None:
        tests = [
            {"name": f"kernels :: {name}.test", "code": code, "output": "wrong result" if "FAIL" in code else ""}
            for name, code in (USUAL_RESULTS | unusual).items()
        ]
        (self.stage.folder / "lit.json").write_text(json.dumps({"__version__": [18, 1, 0], "tests": tests}))
        lane = ["--repo", REPO, "--suite", "kernels", "--device", "h100", "--env", "driver=550"]
        parent = self.stage.github("GET", f"git/commits/{commit}")["parents"][0]["sha"]
        code = ["--commit", commit, "--parent", parent, "--settings", "settings.toml"]
        self.stage.kernelwatch("upload", "lit.json", *lane, *code, *flags, token=self.token)

    def test_trunk(self, **unusual: str) -> None:
        self.upload(self.tip("main"), ["--branch", "main"], **unusual)


def install(stage: Stage) -> None:
    """The only webhook that is ours: emulate neither announces an installation nor lists its repositories."""
    repo = stage.github("GET", f"/repos/{REPO}")
    listed = {key: repo[key] for key in ("id", "node_id", "name", "full_name", "private")}
    body = json.dumps({"action": "created", "installation": {"id": INSTALLATION_ID}, "repositories": [listed]}).encode()
    signature = hmac.new(WEBHOOK_SECRET.encode(), body, "sha256").hexdigest()
    headers = {"X-GitHub-Event": "installation", "X-GitHub-Delivery": "1", "X-Hub-Signature-256": f"sha256={signature}"}
    call("POST", f"{stage.server_url}/github/webhook", body, headers)

    def holders() -> set[tuple[int, int]]:
        tokens = stage.github("GET", "/_emulate/installation-tokens")["installation_tokens"]
        return {(token["app"]["id"], token["installation"]["id"]) for token in tokens}

    stage.expect("the App obtains an installation token", holders, {(APP_ID, INSTALLATION_ID)})


def break_and_fix_a_pr(stage: Stage, project: Project) -> None:
    base = project.tip("main")
    stage.github("POST", "git/refs", ref="refs/heads/faster", sha=base)
    first = project.push("faster", "add.cu", "wrong\n")
    number = stage.github("POST", "pulls", title="Add faster", head="faster", base="main")["number"]
    flags = ["--pr", str(number), "--base", base, "--target", "main"]

    def comments() -> Any:
        return stage.github("GET", f"issues/{number}/comments")

    def checks(commit: str) -> list[tuple[str, str]]:
        runs = stage.github("GET", f"commits/{commit}/check-runs?filter=all")["check_runs"]
        return [(run["name"], run["conclusion"]) for run in runs]

    project.upload(first, flags, add="FAIL")
    stage.expect(
        "a PR that breaks a test gets one comment, which names it",
        lambda: [(comment["user"]["login"], "add.test" in comment["body"]) for comment in comments()],
        [(BOT, True)],
    )
    stage.expect("its check fails", lambda: checks(first), [("kernelwatch", "failure")])
    comment_id = comments()[0]["id"]

    # On emulate nothing else moves a PR's head, and no `synchronize` follows: the bot must find out by asking.
    stage.github("PUT", f"pulls/{number}/update-branch", expected_head_sha=first)
    second = project.tip("faster")
    project.upload(second, flags)
    stage.expect(
        "the next push edits that comment in place",
        lambda: [(comment["id"], second[:7] in comment["body"]) for comment in comments()],
        [(comment_id, True)],
    )
    stage.expect(
        "its check passes, and the old one stands",
        lambda: [checks(second), checks(first)],
        [[("kernelwatch", "success")], [("kernelwatch", "failure")]],
    )


def issues(stage: Stage) -> list[Any]:
    listed = stage.github("GET", "issues?state=all")
    return sorted((issue for issue in listed if not issue.get("pull_request")), key=lambda issue: issue["number"])


def issue_states(stage: Stage) -> list[tuple[str, list[str], str]]:
    """Each issue's author, the tests in its title, and its state."""
    return [
        (issue["user"]["login"], re.findall(r"(\w+)\.test", issue["title"]), issue["state"]) for issue in issues(stage)
    ]


def break_and_fix_trunk(stage: Stage, project: Project) -> None:
    for text in ("wrong\n", "still wrong\n"):
        project.push("main", "mul.cu", text)
        project.test_trunk(mul="FAIL")
    stage.expect("a break on trunk opens one issue", lambda: issue_states(stage), [(BOT, ["mul"], "open")])

    for revision in range(CLEAN_RUNS):
        project.push("main", "mul.cu", f"right {revision}\n")
        project.test_trunk()
    stage.expect("the fix closes it", lambda: issue_states(stage), [(BOT, ["mul"], "closed")])


def mend_a_mark(stage: Stage, project: Project) -> None:
    trunk = project.push("main", "tanh.cu", "right\n")
    project.test_trunk(tanh="XPASS")
    stage.expect("an XPASS opens an issue", lambda: issue_states(stage)[1:], [(BOT, ["tanh"], "open")])

    def proposals() -> list[tuple[str, dict[str, str]]]:
        ours = [pull for pull in stage.github("GET", "pulls") if pull["user"]["login"] == BOT]
        return [(pull["base"]["ref"], project.files(pull["head"]["sha"])) for pull in ours]

    mended = project.files(trunk) | {"test/tanh.test": FILES["test/tanh.test"].removeprefix(MARK)}
    stage.github("POST", f"issues/{issues(stage)[-1]['number']}/comments", body="/kernelwatch mend")
    stage.expect("/kernelwatch mend opens a PR that removes the mark and nothing else", proposals, [("main", mended)])


class Browser:
    def __init__(self) -> None:
        self.opener = opener(urllib.request.HTTPCookieProcessor())
        self.url, self.status, self.page = "", 0, ""

    def visit(self, link: str, form: dict[str, str] | None = None) -> None:
        body = urllib.parse.urlencode(form).encode() if form else None
        request = urllib.request.Request(urllib.parse.urljoin(self.url, link), body, {"Accept": "text/html"})
        try:
            reply = self.opener.open(request, timeout=DEADLINE_SECONDS)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            self.url, self.status, self.page = reply.url, reply.status, reply.read().decode()

    def find(self, pattern: str) -> str:
        if not (found := re.search(pattern, self.page, re.DOTALL)):
            raise Failure(f"{self.url} gave {self.status}, without {pattern}:\n{self.page}")
        return html.unescape(found[1])

    def sign_in(self, login: str) -> None:
        self.visit(self.find(r'href="([^"]+)">Sign in with GitHub'))
        # emulate shows one form for each user, and they differ only in the login.
        fields = {name: self.find(f'name="{name}" value="([^"]*)"') for name in ("client_id", "redirect_uri", "state")}
        self.visit(self.find(r'<form [^>]*action="([^"]+)"'), {**fields, "login": login})


def sign_in(stage: Stage) -> None:
    """The reader is the owner: emulate calls a collaborator's permission `pull`, where GitHub says `read`."""
    page = f"{stage.server_url}/{REPO}/triage"
    result, refusal = "tanh.test", f"does not let {STRANGER} read"

    def outcome(login: str | None) -> tuple[int, list[str]]:
        browser = Browser()
        browser.visit(page)
        if login:
            browser.sign_in(login)
        return browser.status, [text for text in (result, refusal) if text in browser.page]

    stage.expect("a private page is shut before signing in", lambda: outcome(None), (401, []))
    stage.expect("its owner signs in and reads it", lambda: outcome(OWNER), (200, [result]))
    stage.expect("a person without access signs in and cannot", lambda: outcome(STRANGER), (401, [refusal]))


def check_webhooks(stage: Stage) -> None:
    """Catching up finds a command by itself, so the steps above would pass with every webhook refused."""

    def replies() -> dict[str, bool]:
        browser = Browser()
        browser.visit(f"{stage.server_url}/metrics")
        counts = re.findall(r'requests_total\{route="/github/webhook",status="(\d+)"\} (\d+)', browser.page)
        # The first was ours.
        return {status: int(count) > 1 for status, count in counts}

    stage.expect("emulate's own webhooks come, and none is refused", replies, {"202": True})


def main(binary: str, emulate: str, folder: str) -> None:
    with staged(binary, emulate, Path(folder)) as stage:
        install(stage)
        project = Project(stage)
        for path, text in FILES.items():
            project.push("main", path, text)
        project.test_trunk()
        stage.expect("the first run opens no issue", lambda: issue_states(stage), [])
        break_and_fix_a_pr(stage, project)
        break_and_fix_trunk(stage, project)
        mend_a_mark(stage, project)
        sign_in(stage)
        check_webhooks(stage)


if __name__ == "__main__":
    # By default these end Python without stopping the servers.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        main(*sys.argv[1:])
    except Failure as failure:
        sys.exit(f"FAILED: {failure}")
