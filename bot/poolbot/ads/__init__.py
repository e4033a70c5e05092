"""What HTCondor's ads describe, as plain values: nodes, jobs and their names."""
