"""Closing nodes and opening them again: look, choose a method, set its latch, keep it set."""
