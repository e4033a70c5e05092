"""Runbooks: reading them, and taking their runs forward a step at a time."""
