"""The benchmark's crops. The peers do each by one advanced indexing."""

import math

import numpy as np

import pyops
from tests.support.workload import Workload

_DATA = "start", "samples", "flip", "mean", "std"


class Job:
    def __init__(self, row, machine):
        self.row, self.shape = row, machine.shape(row)
        self.axes, self.window, self.mode = tuple(row["axes"]), tuple(row["window"]), row["mode"]
        self.count = row.get("samples", self.shape[0])
        self.permute = row.get("permute") and tuple(row["permute"])
        rng, reach = np.random.default_rng(0), row["reach"]
        lasts = [self.shape[axis] - n for axis, n in zip(self.axes, self.window, strict=True)]
        size = self.count, len(self.axes)
        data = {"start": rng.integers(-reach, np.add(lasts, reach + 1), size)}
        if "samples" in row:
            data["samples"] = rng.integers(0, self.shape[0], self.count)
        if "flip" in row:
            data["flip"] = (rng.random(size) < 0.5) & np.array(row["flip"], bool)
        if "channel_axis" in row:
            channels = self.shape[row["channel_axis"]]
            data["mean"] = rng.uniform(100, 130, channels).astype("f4")
            data["std"] = rng.uniform(50, 70, channels).astype("f4")
        self.names, self.data = list(data), [machine.put(each) for each in data.values()]
        self.window_shape = [self.count, *self.shape[1:]]
        for axis, length in zip(self.axes, self.window, strict=True):
            self.window_shape[axis] = length

    def named(self, data):
        return dict.fromkeys(_DATA) | dict(zip(self.names, data, strict=True))

    def on_axis(self, values, axis):
        return values.reshape((-1,) + (1,) * (len(self.shape) - 1 - axis))

    def indices(self, xp, given):
        """An index for each axis up to the last cropped one, and whether a cell is inside."""
        start, flip = given["start"], given["flip"]
        device = {"device": start.device} if xp.__name__ == "torch" else {}
        rank = max(self.axes) + 1

        def along(values, axis):
            return values.reshape((-1,) + (1,) * (rank - 1 - axis))

        found = [along(xp.arange(n, **device), k) for k, n in enumerate(self.window_shape[:rank])]
        if given["samples"] is not None:
            found[0] = along(given["samples"], 0)
        inside = None
        for k, axis in enumerate(self.axes):
            cells, n = found[axis], self.shape[axis]
            if flip is not None and self.row["flip"][k]:
                cells = xp.where(along(flip[:, k], 0), self.window[k] - 1 - cells, cells)
            cells = cells + along(start[:, k], 0)
            if self.row["reach"] and self.mode == "constant":
                own = (cells >= 0) & (cells < n)
                inside = own if inside is None else inside & own
            if self.row["reach"] and self.mode in ("constant", "edge"):
                cells = xp.clip(cells, 0, n - 1)
            elif self.row["reach"]:
                cells = cells % n if self.mode == "wrap" else n - 1 - abs(n - 1 - abs(cells))
            found[axis] = cells
        return tuple(found), inside

    def finished(self, xp, cells, given):
        is_torch = xp.__name__ == "torch"

        def cast(values, name):
            return values.to(getattr(xp, name)) if is_torch else values.astype(name, copy=False)

        if given["mean"] is not None:
            mean, std = (self.on_axis(given[n], self.row["channel_axis"]) for n in ("mean", "std"))
            cells = (cast(cells, "float32") - mean) / std
        cells = cast(cells, self.row.get("to", self.row["dtype"]))
        if self.permute is None:
            return cells
        if is_torch:
            return cells.permute(self.permute).contiguous()
        return cells.transpose(self.permute).copy()

    def indexed(self, xp, x, *data):
        given = self.named(data)
        index, inside = self.indices(xp, given)
        cells = x[index] if inside is None else xp.where(inside, x[index], 0)
        return self.finished(xp, cells, given)

    def looped(self, x, *data):
        given, reach = self.named(data), self.row["reach"]
        widths = [(reach, reach) if axis in self.axes else (0, 0) for axis in range(1, x.ndim)]
        result = np.empty(self.window_shape, x.dtype)
        for k, firsts in enumerate((given["start"] + reach).tolist()):
            source = x[k if given["samples"] is None else given["samples"][k]]
            source = np.pad(source, widths, self.mode) if reach else source
            for column, (axis, first) in enumerate(zip(self.axes, firsts, strict=True)):
                source = source[(slice(None),) * (axis - 1) + (slice(first, None),)]
                source = source[(slice(None),) * (axis - 1) + (slice(self.window[column]),)]
                if given["flip"] is not None and given["flip"][k, column]:
                    source = np.flip(source, axis - 1)
            result[k] = source
        return self.finished(np, result, given)

    def with_dali(self, x, *data):
        """Its own pipeline for images whose windows lie inside them."""
        from nvidia.dali import fn, pipeline_def, types

        given = self.named(data)
        room = np.subtract(x.shape[1:3], self.window)
        places = [*(given["start"] / room).astype("f4").T.copy(), given["flip"][:, 1].astype("i4")]

        @pipeline_def(
            batch_size=len(x),
            num_threads=pyops.get_num_threads(),
            device_id=None,
            prefetch_queue_depth=1,
            exec_async=False,
            exec_pipelined=False,
        )
        def pipeline():
            images = fn.external_source(lambda: x, layout="HWC", no_copy=True)
            top, left, mirror = (fn.external_source([own], cycle=True) for own in places)
            return fn.crop_mirror_normalize(
                images,
                crop=self.window,
                crop_pos_y=top,
                crop_pos_x=left,
                mirror=mirror,
                mean=given["mean"].tolist(),
                std=given["std"].tolist(),
                dtype=types.FLOAT,
                output_layout="HWC" if self.permute is None else "CHW",
            )

        built = pipeline()
        built.build()
        return lambda: _Batch(built.run()[0])


class _Batch:
    """DALI's result, which is copied only to be checked."""

    def __init__(self, samples):
        self.samples = samples

    def __array__(self, dtype=None, copy=None):
        return np.stack([np.asarray(each) for each in self.samples])


def crop_workload(row, machine):
    job = Job(row, machine)
    window, mode, axes, dtype, permute = job.window, job.mode, job.axes, row.get("to"), job.permute
    absent = (None,) * len(_DATA)
    places = [job.names.index(name) if name in job.names else -1 for name in _DATA]

    def ours(x, *data, out=None):
        start, samples, flip, mean, std = map((data + absent).__getitem__, places)
        options = {"samples": samples, "flip": flip, "mean": mean, "std": std, "check": False}
        return pyops.crop(
            x, start, window, mode, axes=axes, dtype=dtype, permute=permute, out=out, **options
        )

    peers = {"numpy loop": lambda work, on: lambda: job.looped(*work.inputs)}
    if row["name"].startswith("crop-imagenet"):
        peers["dali"] = lambda work, on: job.with_dali(*work.inputs)
    return Workload(
        inputs=[machine.random(job.shape, row["dtype"]), *job.data],
        ours=ours,
        reference=job.indexed,
        with_numpy=job.indexed,
        with_torch=job.indexed,
        tolerance=1e-3 if "channel_axis" in row else 0,
        bytes_read=lambda x, *data: math.prod(job.window_shape) * x.itemsize,
        own_peers={} if machine.on_cuda else peers,
    )


def crop_grad_workload(row, machine):
    job = Job(row, machine)

    def named(data):
        return dict(zip(job.names, data, strict=True))

    def scattered(xp, grad, *data):
        index, _ = job.indices(xp, job.named(data))
        if xp.__name__ == "torch":
            return grad.new_zeros(job.shape).index_put_(index, grad, accumulate=True)
        dx = xp.zeros(job.shape, grad.dtype)
        if xp.__name__ == "jax.numpy":
            return dx.at[index].add(grad)
        xp.add.at(dx, index, grad)
        return dx

    return Workload(
        inputs=[machine.random(job.window_shape, row["dtype"]), *job.data],
        ours=lambda grad, *data, out=None: pyops.crop_grad(
            grad, x_shape=job.shape, mode=job.mode, axes=job.axes, out=out, **named(data)
        ),
        reference=scattered,
        with_numpy=scattered,
        with_torch=scattered,
        tolerance=1e-5,
    )
