-- How often a job has been begun since it last ended, and whether it waits because it never did.
ALTER TABLE jobs ADD COLUMN leases BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN set_aside BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_repo ON jobs (queue, repo, due);

-- The size of the lane's largest run, which bounds its suite's list of names.
ALTER TABLE lanes ADD COLUMN most_tests BIGINT NOT NULL DEFAULT 0;
UPDATE lanes SET most_tests = 1024 * (SELECT COUNT(*) FROM names WHERE names.repo = lanes.repo AND names.suite = lanes.suite);
