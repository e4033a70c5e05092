-- One row per interrupted run. `record` and `evidence` are what was seen; the columns after them are its diagnosis.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    cluster INTEGER NOT NULL,
    proc INTEGER NOT NULL,
    schedd TEXT NOT NULL,
    queued INTEGER NOT NULL,
    number INTEGER NOT NULL,
    node TEXT NOT NULL,
    user TEXT NOT NULL,
    ended INTEGER NOT NULL,
    core_seconds REAL NOT NULL,
    record TEXT NOT NULL,
    evidence TEXT NOT NULL DEFAULT '{}',
    look_again REAL,  -- when to ask the node next, or null once there is no more to learn
    rules_version INTEGER NOT NULL DEFAULT 0,  -- 0 when new evidence has come
    cause TEXT NOT NULL DEFAULT 'unknown',
    eviction INTEGER NOT NULL DEFAULT 0,
    removed INTEGER NOT NULL DEFAULT 0,  -- a rule then removed the job for good
    UNIQUE (cluster, proc, schedd, queued, number)
) STRICT;
CREATE INDEX runs_for_totals ON runs (ended, cause, user, node, core_seconds, removed) WHERE eviction;
CREATE INDEX runs_by_node ON runs (node, ended);
CREATE INDEX runs_by_version ON runs (rules_version);
CREATE INDEX runs_to_look_at ON runs (look_again) WHERE look_again IS NOT NULL;

-- Every job that has left a queue, so that a mistyped id needs no scan of the schedd's history.
CREATE TABLE endings (
    cluster INTEGER NOT NULL,
    proc INTEGER NOT NULL,
    schedd TEXT NOT NULL,
    queued INTEGER NOT NULL,
    status INTEGER NOT NULL,
    since INTEGER NOT NULL,
    reason TEXT NOT NULL,
    was_running INTEGER NOT NULL,
    last_start INTEGER NOT NULL,
    starts INTEGER NOT NULL,
    PRIMARY KEY (cluster, proc, schedd, queued)
) STRICT, WITHOUT ROWID;

CREATE TABLE sources (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

CREATE TABLE gaps (
    schedd TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    why TEXT NOT NULL,
    PRIMARY KEY (schedd, why, start)
) STRICT;

CREATE TABLE drains (
    node TEXT NOT NULL,
    started INTEGER NOT NULL,
    reason TEXT NOT NULL,
    seen INTEGER NOT NULL,
    PRIMARY KEY (node, started, seen)
) STRICT, WITHOUT ROWID;

-- The times at which a defrag daemon may have drained a node without our knowing which.
CREATE TABLE defrag_watch (daemon TEXT PRIMARY KEY, known_until INTEGER NOT NULL, blind_until INTEGER NOT NULL) STRICT;

CREATE TABLE preemption_counts (
    node TEXT NOT NULL,
    at REAL NOT NULL,
    startd_started INTEGER NOT NULL,
    by_rank INTEGER NOT NULL,
    by_priority INTEGER NOT NULL,
    PRIMARY KEY (node, at)
) STRICT, WITHOUT ROWID;

-- A row for each time a daemon's policy changed. `stamp` is its latest reconfig that left the policy as it was.
CREATE TABLE policies (
    daemon TEXT NOT NULL,
    since INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    knobs TEXT NOT NULL,
    PRIMARY KEY (daemon, since)
) STRICT;
