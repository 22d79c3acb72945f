"""Each operator as people first write it: with nothing optional given.

The generic tests trace these beside the records' own `calls`, whose options are well behaved. An
operator whose call is already so plain needs no entry.
"""

import pyops

# Their results have an extent that follows from the lengths.
FROM_DATA = {
    "pack": lambda a: pyops.pack(a.x, a.lengths),
    "unpack": lambda a: pyops.unpack(a.x.reshape(-1), a.lengths),
    "unpack by offsets": lambda a: pyops.unpack(a.x.reshape(-1), offsets=a.lengths.cumsum(0)),
    "unpack to a multiple": lambda a: pyops.unpack(a.x.reshape(-1), a.lengths, multiple_of=4),
    "pack by a mask": lambda a: pyops.pack(a.x, mask=a.mask),
    "pack and unpack by a mask": lambda a: pyops.unpack(pyops.pack(a.x, mask=a.mask), mask=a.mask),
    "pack's offsets": lambda a: pyops.pack(a.x, mask=a.mask, return_offsets=True)[1],
    "sequence_positions": lambda a: pyops.sequence_positions(a.lengths),
    "sequence_mask": lambda a: pyops.sequence_mask(a.lengths),
    "pack and unpack": lambda a: pyops.unpack(pyops.pack(a.x, a.lengths), a.lengths, a.x.shape[1]),
}

FROM_SHAPES = {
    "crop": lambda a: pyops.crop(a.x, a.starts, 3),
    "crop by samples": lambda a: pyops.crop(a.x, a.starts, 3, samples=a.lengths % 2),
    "crop normalised": lambda a: pyops.crop(a.x, a.starts, 3, "wrap", mean=0.5, std=a.y[0, 0] + 20),
    "crop of a list": lambda a: pyops.crop([a.x[0], a.y[0, 1:]], a.starts[:2], 3, "symmetric"),
    "crop of a list by samples": lambda a: pyops.crop(
        [a.x[0], a.y[0, 1:]], a.starts, 3, "reflect", samples=a.lengths % 2
    ),
    "crop_grad": lambda a: pyops.crop_grad(a.x, a.starts, (1, 6)),
    "erase": lambda a: pyops.erase(a.x, a.starts, a.starts + 1),
    "flip": lambda a: pyops.flip(a.x),
    "flip by lengths": lambda a: pyops.flip(a.x, 1, lengths=a.lengths),
    "index_sample": lambda a: pyops.index_sample(a.x, a.index),
    "index_sample_grad": lambda a: pyops.index_sample_grad(a.y, a.index, a.x.shape),
    "lrn": lambda a: pyops.lrn(a.x),
    "lrn_grad": lambda a: pyops.lrn_grad(a.y, a.x),
    "pack to a total": lambda a: pyops.pack(a.x, a.lengths, 70),
    "pad": lambda a: pyops.pad(a.x, 1),
    "pad wide": lambda a: pyops.pad(a.x, (9, 1), ("symmetric", "wrap")),
    "pad_batch": lambda a: pyops.pad_batch([a.x[0], a.y[1, 2:]]),
    "pad_batch reflected": lambda a: pyops.pad_batch([a.x[0], a.y[1, 2:]], None, "reflect"),
    "pad_batch trimmed": lambda a: pyops.pad_batch([a.x[0], a.y[1, 2:]], 4, trim="before"),
    "pad_grad": lambda a: pyops.pad_grad(a.x, (1, 0)),
    "pad_to": lambda a: pyops.pad_to(a.x, 6),
    "pad_to a multiple": lambda a: pyops.pad_to(a.x, multiple_of=4),
    "pad_to the centre": lambda a: pyops.pad_to(a.x, 6, "reflect", side="center"),
    "resize": lambda a: pyops.resize(a.x, (3, 9)),
    "resize by half": lambda a: pyops.resize(a.x, a.x.shape[1] // 2, "cubic", axes=1),
    "resize windows": lambda a: pyops.resize(a.x, 3, start=a.starts, extent=a.starts + 4),
    "resize of a list": lambda a: pyops.resize([a.x[0], a.y[0, 1:]], 3),
    "resize_grad": lambda a: pyops.resize_grad(a.x, (3, 6)),
    "roll": lambda a: pyops.roll(a.x, 5),
    "roll by half": lambda a: pyops.roll(a.x, a.x.shape[1] // 2, 1),
    "scatter": lambda a: pyops.scatter(a.x, a.index, a.x.shape[1], 1),
    "scatter a mean": lambda a: pyops.scatter(a.x, a.index, a.y, 1, "mean"),
    "segment_reduce": lambda a: pyops.segment_reduce(a.x.reshape(-1), a.lengths),
    "stitch": lambda a: pyops.stitch(a.x, a.starts, (1, 6)),
    "unpack to a length": lambda a: pyops.unpack(a.x.reshape(-1), a.lengths, 5, "reflect"),
    "unpack offsets to a length": lambda a: pyops.unpack(
        a.x.reshape(-1), None, 5, offsets=a.lengths.cumsum(0)
    ),
    "where_grad": lambda a: pyops.where_grad(a.x, a.mask)[1],
}
