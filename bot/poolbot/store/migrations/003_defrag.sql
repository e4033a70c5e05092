-- The overrides that poolbot keeps in each defrag daemon.
CREATE TABLE defrag_wanted (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
