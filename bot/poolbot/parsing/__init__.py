"""What people type: command lines, times and KEY=VALUE pairs."""
