"""A Slack bot for people who run HTCondor pools."""
