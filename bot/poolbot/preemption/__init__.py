"""What can preempt jobs now, and pausing the negotiator's part in that."""
