-- How a job ended, and its place in a DAG.
ALTER TABLE endings ADD COLUMN exit_code INTEGER;
ALTER TABLE endings ADD COLUMN signal INTEGER;
ALTER TABLE endings ADD COLUMN dag INTEGER NOT NULL DEFAULT 0;
ALTER TABLE endings ADD COLUMN dag_node TEXT NOT NULL DEFAULT '';
ALTER TABLE endings ADD COLUMN is_dag INTEGER NOT NULL DEFAULT 0;
CREATE INDEX endings_by_dag ON endings (dag) WHERE dag > 0;

-- So that each schedd's history is read again, once, for those.
UPDATE sources SET body = json_set(body, '$.last_ending', '');
