-- A key is the JSON of its type. src/store/upgrade/ converts the rows, in the same transaction.

ALTER TABLE posts RENAME COLUMN subject TO key;
-- The key's variant, and the issue that it names.
ALTER TABLE posts ADD COLUMN kind TEXT NOT NULL DEFAULT '';
ALTER TABLE posts ADD COLUMN issue BIGINT;
CREATE INDEX posts_by_kind ON posts (repo, kind, changed);

-- The hash of the key, which can be too long to index.
ALTER TABLE requests RENAME COLUMN reason TO key;
ALTER TABLE notices RENAME COLUMN subject TO key;
ALTER TABLE events RENAME COLUMN event TO key;

CREATE TABLE findings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    issue BIGINT NOT NULL REFERENCES issues ON DELETE CASCADE,
    data TEXT NOT NULL
);
CREATE INDEX findings_by_issue ON findings (issue, id);

-- The run whose upload last led to the job, for the log.
ALTER TABLE jobs ADD COLUMN run BIGINT;
ALTER TABLE jobs ADD COLUMN attempt BIGINT;
