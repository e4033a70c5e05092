"""The record of interrupted runs, the evidence about them, and what it shows."""
