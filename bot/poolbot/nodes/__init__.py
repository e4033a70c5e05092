"""The pool's nodes and their states, from the collector and from the startds."""
