"""Runtime values that poolbot keeps in a daemon: setting them, making them last, and ending them on time."""
