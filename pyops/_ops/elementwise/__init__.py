"""`where`, `abs` and their gradients."""
