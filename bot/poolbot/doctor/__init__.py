"""Trying for real everything that poolbot needs of the site."""
