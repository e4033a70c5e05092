-- What a node was like when it was last listed.
ALTER TABLE known_nodes ADD COLUMN cores INTEGER NOT NULL DEFAULT 0;
ALTER TABLE known_nodes ADD COLUMN jobs INTEGER NOT NULL DEFAULT 0;
ALTER TABLE known_nodes ADD COLUMN transient INTEGER NOT NULL DEFAULT 0;

CREATE TABLE failing_nodes (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- The names in every_run, each stored once. Those in runs are here too, so that no question scans runs for a name.
CREATE TABLE names (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, UNIQUE (kind, name)) STRICT;
INSERT INTO names (kind, name) SELECT 'node', node FROM runs UNION SELECT 'user', user FROM runs;
CREATE TRIGGER note_names AFTER INSERT ON runs BEGIN
    INSERT INTO names (kind, name) VALUES ('node', new.node), ('user', new.user) ON CONFLICT DO NOTHING;
END;

-- One row per run, however it ended. It has no index but its key, to stay small.
CREATE TABLE every_run (
    ended INTEGER NOT NULL,
    schedd INTEGER NOT NULL,
    cluster INTEGER NOT NULL,
    proc INTEGER NOT NULL,
    number INTEGER NOT NULL,
    node INTEGER NOT NULL,
    user INTEGER NOT NULL,
    accounting_group INTEGER NOT NULL,
    seconds INTEGER NOT NULL,
    cpus INTEGER NOT NULL,
    gpus INTEGER NOT NULL,
    megabytes INTEGER NOT NULL,
    outcome INTEGER NOT NULL,
    PRIMARY KEY (ended, schedd, cluster, proc, number)
) STRICT, WITHOUT ROWID;

-- Its sums by the hour in which runs ended, so that a long period is not added up run by run.
CREATE TABLE delivered (
    hour INTEGER NOT NULL,
    user INTEGER NOT NULL,
    core_seconds REAL NOT NULL,
    PRIMARY KEY (hour, user)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER sum_up_run AFTER INSERT ON every_run BEGIN
    INSERT INTO delivered VALUES (new.ended / 3600, new.user, new.seconds * new.cpus)
    ON CONFLICT DO UPDATE SET core_seconds = core_seconds + excluded.core_seconds;
END;
