"""Joins the pool, the store and the core: what a verb or the service does."""
