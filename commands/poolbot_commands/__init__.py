"""The grammar that Slack and the terminal share."""
