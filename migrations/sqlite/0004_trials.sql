-- The run that a trial was made for. A trial's `pr` is -2.
ALTER TABLE runs ADD COLUMN tried BIGINT;
CREATE INDEX runs_by_tried ON runs (tried);
