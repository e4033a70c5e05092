"""A real HTCondor pool and a Slack simulator on loopback, for the demo, tests and benchmarks."""
