"""`transpose`."""
