"""Closing nodes and opening them again."""
