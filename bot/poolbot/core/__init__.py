"""Pure logic: ads and plain values in, verdicts and replies out."""
