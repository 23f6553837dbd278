-- What pages need of a verdict and of an issue, at a size that does not grow with the failures.
ALTER TABLE verdicts ADD COLUMN gist TEXT;
ALTER TABLE issues ADD COLUMN card TEXT;

-- A browser has a row for each token that it has given, and one for its person on GitHub.
CREATE TABLE sessions (
    hash TEXT NOT NULL,
    expires BIGINT NOT NULL,
    token BIGINT REFERENCES tokens ON DELETE CASCADE,
    github_id BIGINT,
    login TEXT
);
CREATE INDEX sessions_by_hash ON sessions (hash);
