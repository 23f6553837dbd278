-- SQLite reads through a row's earlier columns to reach a later one, and on a red day a verdict's are large.
CREATE TABLE gists (
    run BIGINT PRIMARY KEY REFERENCES verdicts ON DELETE CASCADE,
    has_unknown BIGINT NOT NULL,
    gist TEXT
);
INSERT INTO gists SELECT run, has_unknown, gist FROM verdicts;
ALTER TABLE verdicts DROP COLUMN has_unknown;
ALTER TABLE verdicts DROP COLUMN gist;

-- For the same reason, cards are read from the index.
DROP INDEX issues_by_repo;
CREATE INDEX issues_by_repo ON issues (repo, closed, card);
