-- The nodes that have lately run jobs from another pool, and how far their records have been read.
CREATE TABLE host_nodes (key TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;
