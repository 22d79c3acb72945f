"""Gradients by finite differences."""

import numpy as np


def numeric_gradient(function, x, grad, step=1e-6):
    """The gradient of sum(grad * function(x)), for x in double precision."""
    result = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        for direction in (1, 1j) if np.iscomplexobj(x) else (1,):
            nudge = np.zeros_like(x)
            nudge[index] = step * direction
            change = function(x + nudge) - function(x - nudge)
            result[index] += direction * np.sum(grad * change) / (2 * step)
    return result
