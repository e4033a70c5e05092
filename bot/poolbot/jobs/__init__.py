"""Answering `why` for a job."""
