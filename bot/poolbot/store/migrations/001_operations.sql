-- Times are seconds since the epoch. A body is the JSON of the dataclass that its Python module names.

CREATE TABLE operations (
    key TEXT PRIMARY KEY,
    body TEXT NOT NULL,
    state TEXT GENERATED ALWAYS AS (json_extract(body, '$.state')) STORED,
    created REAL GENERATED ALWAYS AS (json_extract(body, '$.created')) STORED
) STRICT;
CREATE INDEX operations_by_state ON operations (state, created);

-- Apart from their operations, because a plan is written once and can be large.
CREATE TABLE plans (operation TEXT PRIMARY KEY REFERENCES operations ON DELETE CASCADE, body TEXT NOT NULL) STRICT;

CREATE TABLE results (
    operation TEXT NOT NULL REFERENCES operations ON DELETE CASCADE,
    target TEXT NOT NULL,
    status TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (operation, target)
) STRICT;

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    actor_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    operation TEXT NOT NULL,
    target TEXT NOT NULL,
    action TEXT NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_target ON audit (target, id);
CREATE INDEX audit_by_time ON audit (at);

-- The nodes that poolbot keeps closed.
CREATE TABLE closures (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

CREATE TABLE outbox (
    key TEXT PRIMARY KEY,
    channel TEXT NOT NULL,
    thread TEXT NOT NULL,
    parent TEXT NOT NULL,  -- the key of the message in whose thread this belongs
    body TEXT NOT NULL,
    version INTEGER NOT NULL DEFAULT 1,
    sent_version INTEGER NOT NULL DEFAULT 0,
    ts TEXT NOT NULL DEFAULT '',
    in_doubt_since REAL NOT NULL DEFAULT 0,  -- a post was sent then, and no answer came
    updated REAL NOT NULL
) STRICT;
CREATE INDEX outbox_unsent ON outbox (updated) WHERE sent_version < version;
