"""A pool's policy as the rules see it, whether it was read from daemons or from files."""
