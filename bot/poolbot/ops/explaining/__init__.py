"""Answering `why` and `evictions` from what was recorded."""
