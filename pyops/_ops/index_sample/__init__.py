"""`index_sample` and its gradient."""
