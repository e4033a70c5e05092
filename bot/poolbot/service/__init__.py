"""What runs between commands."""
