"""`pad`, `pad_to`, `pad_batch`, `fill_halo` and `pad_grad`."""
