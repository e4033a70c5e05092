"""What condor_defrag accepts, and what it does with it."""
