"""The reductions of what reaches each cell: `scatter`, `segment_reduce` and `stitch`."""
