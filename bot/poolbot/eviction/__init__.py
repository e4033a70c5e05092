"""When a node evicts a job, what becomes of it, and the config that prevents that."""
