"""Lengths of time, in seconds."""

HOUR = 3600
DAY = 24 * HOUR
YEAR = 365 * DAY
