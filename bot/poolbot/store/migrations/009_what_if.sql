-- The pauses that poolbot keeps in each negotiator, and what it has written to their persistent config.
CREATE TABLE preemption_wanted (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
CREATE TABLE preemption_persisted (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- 1 if the site calls the eviction intended, and 2 if a person confirmed it.
ALTER TABLE runs ADD COLUMN meant INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN gpu_seconds REAL NOT NULL DEFAULT 0;
DROP INDEX runs_for_totals;
CREATE INDEX runs_for_totals ON runs (ended, cause, user, node, core_seconds, removed, meant, gpu_seconds) WHERE eviction;

ALTER TABLE delivered ADD COLUMN gpu_seconds REAL NOT NULL DEFAULT 0;
DROP TRIGGER sum_up_run;
CREATE TRIGGER sum_up_run AFTER INSERT ON every_run BEGIN
    INSERT INTO delivered VALUES (new.ended / 3600, new.user, new.seconds * new.cpus, new.seconds * new.gpus)
    ON CONFLICT DO UPDATE
    SET core_seconds = core_seconds + excluded.core_seconds, gpu_seconds = gpu_seconds + excluded.gpu_seconds;
END;

-- The evictions that another policy could have changed, in the few figures that `whatif` needs. Diagnosis fills it.
CREATE TABLE replayable (
    ended INTEGER NOT NULL,
    run INTEGER NOT NULL,
    node TEXT NOT NULL,
    user TEXT NOT NULL,
    cause TEXT NOT NULL,
    started INTEGER NOT NULL,
    notice INTEGER NOT NULL,
    cpus REAL NOT NULL,
    lost REAL NOT NULL,
    removed INTEGER NOT NULL,
    granted REAL,
    own REAL,
    vacate REAL NOT NULL,
    own_vacate REAL,
    needed REAL,
    PRIMARY KEY (ended, run)
) STRICT, WITHOUT ROWID;

-- The retirement time that the record recommends.
CREATE TABLE advice (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

-- For a drain that was seen on its node: the last time that it was.
ALTER TABLE drains ADD COLUMN last_seen REAL NOT NULL DEFAULT 0;
