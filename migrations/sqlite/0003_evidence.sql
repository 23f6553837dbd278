-- The commit that a PR or merge group was tested on, for runs that can be evidence for other ones.
ALTER TABLE runs ADD COLUMN base TEXT;
CREATE INDEX runs_by_base ON runs (lane, base);
CREATE INDEX runs_by_commit ON runs (lane, sha);

-- The verdict has a cause that is unknown, which another PR's run may settle.
ALTER TABLE verdicts ADD COLUMN has_unknown BIGINT NOT NULL DEFAULT 0;

-- Two ids of one test. Verdicts follow those that a person declared; the others were found on trunk.
CREATE TABLE renames (
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    suite TEXT NOT NULL,
    new_test BIGINT NOT NULL,
    old_test BIGINT NOT NULL,
    declared BIGINT NOT NULL,
    PRIMARY KEY (repo, suite, new_test, old_test)
);
CREATE INDEX renames_declared ON renames (repo, suite, declared);
-- Raised with each declared rename, so that cached verdicts are judged again.
ALTER TABLE repos ADD COLUMN rename_revision BIGINT NOT NULL DEFAULT 0;

-- Runs of a PR or merge group that were not green when they were deleted. Their lane must run again.
CREATE TABLE deleted_runs (
    repo BIGINT NOT NULL REFERENCES repos ON DELETE CASCADE,
    lane BIGINT NOT NULL REFERENCES lanes ON DELETE CASCADE,
    pr BIGINT NOT NULL,
    sha TEXT NOT NULL,
    PRIMARY KEY (repo, pr, lane, sha)
);

-- The rules have changed: every lane's issues are reviewed again.
UPDATE lanes SET revision = revision + 1;
INSERT INTO jobs (repo, queue, task, due) SELECT id, 'judging', '"issues"', 0 FROM repos WHERE TRUE ON CONFLICT DO NOTHING;
INSERT INTO jobs (repo, queue, task, due) SELECT repo, 'judging', '{"lane":' || id || '}', 0 FROM lanes WHERE TRUE ON CONFLICT DO NOTHING;
