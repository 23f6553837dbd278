-- A task that is too long for PostgreSQL to index. `task` then has its hash.
ALTER TABLE jobs ADD COLUMN long_task TEXT;
