-- Who opened a PR, the repository that its branch is in, and whether that is a fork.
ALTER TABLE pulls ADD COLUMN author TEXT NOT NULL DEFAULT '';
ALTER TABLE pulls ADD COLUMN head_repo BIGINT;
ALTER TABLE pulls ADD COLUMN from_fork BIGINT NOT NULL DEFAULT 0;

-- The PR whose results are missing. Anyone can open another PR with the same commit.
ALTER TABLE notices ADD COLUMN pr BIGINT;
