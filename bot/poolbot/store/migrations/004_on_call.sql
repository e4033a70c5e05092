-- A runbook's progress, under the id of the operation that started it.
CREATE TABLE runbook_runs (
    key TEXT PRIMARY KEY,
    body TEXT NOT NULL,
    state TEXT GENERATED ALWAYS AS (json_extract(body, '$.state')) STORED
) STRICT;
CREATE INDEX runbook_runs_by_state ON runbook_runs (state);

-- When each digest was last due.
CREATE TABLE digests (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The alerts that are open, by kind.
CREATE TABLE incidents (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
