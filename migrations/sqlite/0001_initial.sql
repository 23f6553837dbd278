-- Times are microseconds since 1970. Flags are 0 or 1. docs/architecture.md describes the blobs.

CREATE TABLE repos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    name_key TEXT NOT NULL UNIQUE,
    default_branch TEXT NOT NULL,
    is_public BIGINT NOT NULL,
    -- The default branch's settings file, and the time of the commit that it came with.
    policy TEXT NOT NULL DEFAULT '',
    policy_time BIGINT NOT NULL DEFAULT 0,
    -- Raising it takes the repository's write lock.
    writes BIGINT NOT NULL DEFAULT 0,
    issue_revision BIGINT NOT NULL DEFAULT 0,
    github_id BIGINT UNIQUE,
    -- What GitHub last said of it, so that only a change there overrules `repo set`.
    github_facts TEXT,
    -- The App's installation; 0 once it has been removed.
    installation BIGINT,
    shadow BIGINT NOT NULL DEFAULT 0,
    -- Everything that happened on GitHub before this time has been seen.
    caught_up BIGINT
);

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    hash TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    created BIGINT NOT NULL
);

CREATE TABLE commits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    sha TEXT NOT NULL,
    parent TEXT NOT NULL,
    UNIQUE (repo, sha)
);
CREATE INDEX commits_in_order ON commits (repo, id);

CREATE TABLE names (
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    suite TEXT NOT NULL,
    block BIGINT NOT NULL,
    hashes BLOB NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (repo, suite, block)
);

CREATE TABLE lanes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    suite TEXT NOT NULL,
    device TEXT NOT NULL,
    variant TEXT NOT NULL,
    -- Raised when its trunk history changes; issues are up to date with `reviewed`.
    revision BIGINT NOT NULL DEFAULT 0,
    reviewed BIGINT NOT NULL DEFAULT 0,
    -- The revision at which a run was last deleted.
    pruned BIGINT NOT NULL DEFAULT 0,
    retired BIGINT NOT NULL DEFAULT 0,
    UNIQUE (repo, suite, device, variant)
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    lane BIGINT NOT NULL REFERENCES lanes ON DELETE CASCADE,
    -- A PR's number; 0 for a branch or control run; -1 for a merge group.
    pr BIGINT NOT NULL,
    sha TEXT NOT NULL,
    received BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    info TEXT NOT NULL
);
CREATE INDEX runs_by_lane ON runs (lane, pr, revision);
CREATE INDEX runs_by_pr ON runs (repo, pr, sha);

-- The settings files of the default branch's latest runs, so that deleting a run takes its policy back.
CREATE TABLE policies (
    run BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    committed BIGINT NOT NULL,
    policy TEXT NOT NULL
);
CREATE INDEX policies_by_repo ON policies (repo, committed);

CREATE TABLE results (
    run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    kind BIGINT NOT NULL,
    chunk BIGINT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (run, kind, chunk)
);

-- A cache: a verdict whose fingerprint is not that of its evidence is judged again.
CREATE TABLE verdicts (
    run BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    brief BLOB NOT NULL,
    rest BLOB NOT NULL
);

CREATE TABLE uploads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    digest TEXT NOT NULL,
    received BIGINT NOT NULL,
    is_bundle BIGINT NOT NULL,
    manifest TEXT NOT NULL,
    UNIQUE (repo, digest)
);

CREATE TABLE upload_runs (
    upload BIGINT NOT NULL REFERENCES uploads ON DELETE CASCADE,
    run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE,
    PRIMARY KEY (upload, run)
);
CREATE INDEX upload_runs_by_run ON upload_runs (run);

CREATE TABLE raw (
    upload BIGINT NOT NULL REFERENCES uploads ON DELETE CASCADE,
    piece BIGINT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (upload, piece)
);

CREATE TABLE issues (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    -- When the bot closed it.
    closed BIGINT,
    outline BLOB NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX issues_by_repo ON issues (repo, closed);

CREATE TABLE posts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    subject TEXT NOT NULL,
    marker TEXT NOT NULL,
    wanted TEXT NOT NULL,
    sent TEXT,
    -- A comment's or check's id, or an issue's number.
    remote BIGINT,
    -- When creating it was first tried: from then on it may exist without `remote` being known.
    tried BIGINT,
    refusal TEXT,
    -- When `wanted` last changed, and when GitHub last took or refused it.
    changed BIGINT NOT NULL,
    answered BIGINT,
    UNIQUE (repo, subject)
);

-- What GitHub has said of a PR.
CREATE TABLE pulls (
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    pr BIGINT NOT NULL,
    -- Its heads in order, and when the last of them was first seen.
    heads TEXT NOT NULL,
    moved BIGINT NOT NULL,
    closed BIGINT,
    PRIMARY KEY (repo, pr)
);

-- Runs that have been asked for.
CREATE TABLE requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    -- The PR's or issue's number, or 0.
    thread BIGINT NOT NULL,
    reason TEXT NOT NULL,
    is_open BIGINT NOT NULL,
    created BIGINT NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (repo, reason)
);
CREATE INDEX requests_by_thread ON requests (repo, thread);
CREATE INDEX requests_open ON requests (repo, is_open);

-- Work that was given up, for the dashboard. With a commit, results of that commit are missing.
CREATE TABLE notices (
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    subject TEXT NOT NULL,
    sha TEXT,
    message TEXT NOT NULL,
    created BIGINT NOT NULL,
    PRIMARY KEY (repo, subject)
);

-- What has been acted on, so that a webhook that comes twice acts once.
CREATE TABLE events (
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    event TEXT NOT NULL,
    received BIGINT NOT NULL,
    PRIMARY KEY (repo, event)
);

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    queue TEXT NOT NULL,
    task TEXT NOT NULL,
    due BIGINT NOT NULL,
    leased_until BIGINT NOT NULL DEFAULT 0,
    -- Raised when the task is asked for again, so that a run already under way does not satisfy it.
    generation BIGINT NOT NULL DEFAULT 0,
    failures BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    UNIQUE (repo, task)
);
CREATE INDEX jobs_by_due ON jobs (queue, due);
