"""resize and its gradient."""
