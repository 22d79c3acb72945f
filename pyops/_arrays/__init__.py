"""One adapter per kind of array: describe it, allocate like it, find its stream."""
