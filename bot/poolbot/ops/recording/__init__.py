"""Gathering evidence before HTCondor forgets it. The service does this on a timer, and a verb does it on demand."""
