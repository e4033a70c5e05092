-- The nodes that the collector has listed lately, by which one that goes missing is noticed.
CREATE TABLE known_nodes (name TEXT PRIMARY KEY, machine TEXT NOT NULL, last_listed REAL NOT NULL) STRICT;

-- What poolbot has written to each defrag daemon's persistent config.
CREATE TABLE defrag_persisted (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
