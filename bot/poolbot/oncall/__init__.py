"""What poolbot says without being asked: digests and alerts."""
