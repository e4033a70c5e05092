"""Checking a pool's policy, whether it is read from daemons or from files."""
