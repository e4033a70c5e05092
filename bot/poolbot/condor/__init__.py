"""The one way to HTCondor's daemons."""
