"""`pack`, `unpack`, `sequence_mask`, `flip` and `roll`."""
