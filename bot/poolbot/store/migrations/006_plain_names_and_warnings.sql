ALTER TABLE closures RENAME TO closed_nodes;

-- A result that succeeded, and whose text a person should still read.
ALTER TABLE results ADD COLUMN warning INTEGER NOT NULL DEFAULT 0;
UPDATE results SET warning = 1 WHERE status = 'done' AND text LIKE 'Open%' AND text != 'Open.';
