"""`lrn` and its gradient."""
