"""Every change to the pool: its plan, confirmation, audit trail and message."""
