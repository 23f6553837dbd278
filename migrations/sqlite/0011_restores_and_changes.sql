-- A restored token waits for the operator, since it may have been revoked after the backup.
ALTER TABLE tokens ADD COLUMN suspended BIGINT NOT NULL DEFAULT 0;

-- Raised by any change of a run on the lane, also one of a PR.
ALTER TABLE lanes ADD COLUMN changes BIGINT NOT NULL DEFAULT 0;
