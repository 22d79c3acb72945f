"""`crop` and `crop_grad`."""
