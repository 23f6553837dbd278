-- `history` is a branch's or a control run. `pr` is a PR's number, and otherwise zero.
ALTER TABLE runs ADD COLUMN role TEXT NOT NULL DEFAULT 'history';
UPDATE runs SET role = CASE pr WHEN -1 THEN 'merge-group' WHEN -2 THEN 'trial' ELSE 'pr' END WHERE pr <> 0;
UPDATE runs SET pr = 0 WHERE pr < 0;
UPDATE deleted_runs SET pr = 0 WHERE pr < 0;
DROP INDEX runs_by_lane;
CREATE INDEX runs_by_lane ON runs (lane, role, revision);

-- The time of the lane's last run. No later upload is placed before it, whatever its runner's clock says.
ALTER TABLE lanes ADD COLUMN clock BIGINT NOT NULL DEFAULT 0;
