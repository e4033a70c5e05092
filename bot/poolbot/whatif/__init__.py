"""The recorded past again, under another policy."""
