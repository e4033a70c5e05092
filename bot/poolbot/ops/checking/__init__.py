"""Reading a policy for the rules, and reporting what they find."""
