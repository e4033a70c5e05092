"""The SQLite database, its migrations and its locks. Each feature has its own tables in it."""
