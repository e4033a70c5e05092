"""Interrupted runs, the evidence about them, and what it shows."""
