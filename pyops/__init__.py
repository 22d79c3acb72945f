"""Array operators at the speed of a memory copy, on the CPU and on CUDA."""

from pyops import _bridges, _threadpoolctl, cuda  # noqa: F401  # the bridges register themselves
from pyops._config import empty_cache, get_num_threads, set_num_threads, show_config
from pyops._native.library import VERSION as _VERSION
from pyops._native.status import CudaError
from pyops._ops.crop.functions import crop, crop_grad
from pyops._ops.elementwise.abs import abs, abs_grad
from pyops._ops.elementwise.where import where, where_grad
from pyops._ops.erase.erase import erase
from pyops._ops.index_sample.functions import index_sample, index_sample_grad
from pyops._ops.lrn.functions import lrn, lrn_grad
from pyops._ops.pad.batch import pad_batch
from pyops._ops.pad.functions import pad, pad_grad, pad_to
from pyops._ops.pad.halo import fill_halo
from pyops._ops.resize.functions import resize, resize_grad
from pyops._ops.scatter.scatter import scatter
from pyops._ops.scatter.segments import segment_reduce
from pyops._ops.scatter.stitch import stitch, tile_starts
from pyops._ops.sequences.flip import flip
from pyops._ops.sequences.mask import sequence_mask
from pyops._ops.sequences.pack import pack, unpack
from pyops._ops.sequences.places import sequence_positions
from pyops._ops.sequences.roll import roll
from pyops._ops.transpose.functions import transpose

__version__ = _VERSION

_threadpoolctl.install()

__all__ = [
    "CudaError",
    "abs",
    "abs_grad",
    "crop",
    "crop_grad",
    "cuda",
    "empty_cache",
    "erase",
    "fill_halo",
    "flip",
    "get_num_threads",
    "index_sample",
    "index_sample_grad",
    "lrn",
    "lrn_grad",
    "pack",
    "pad",
    "pad_batch",
    "pad_grad",
    "pad_to",
    "resize",
    "resize_grad",
    "roll",
    "scatter",
    "segment_reduce",
    "sequence_mask",
    "sequence_positions",
    "set_num_threads",
    "show_config",
    "stitch",
    "tile_starts",
    "transpose",
    "unpack",
    "where",
    "where_grad",
]
