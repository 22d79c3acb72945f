"""`where` and its gradient."""

from collections.abc import Sequence
from typing import cast, overload

from pyops._arguments import Integers, as_sequence, as_shape, holds
from pyops._arrays.kind import HostArray
from pyops._core.invoke import invoke
from pyops._core.libraries import Array, Binder, Namespace, Results, Saved, Term
from pyops._core.operands import Operand, leader, promoted
from pyops._core.parser import Parsed, Parser
from pyops._core.primitive import Primitive, SharedAxis, aligned, other_axes
from pyops._core.signatures import ArrayT
from pyops._core.spec import Spec, broadcasts_to, require_number
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Layout, Shape
from pyops._native.records import Value, pack
from pyops._ops.elementwise.primitive import Elementwise


@overload
def where(
    condition: object, x: HostArray, y: object, *, out: object = None, stream: object = None
) -> HostArray: ...
@overload
def where(
    condition: object, x: ArrayT, y: object, *, out: object = None, stream: object = None
) -> ArrayT: ...
@overload
def where(
    condition: object, x: object, y: ArrayT, *, out: object = None, stream: object = None
) -> ArrayT: ...
@overload
def where(
    condition: ArrayT, x: object, y: object, *, out: object = None, stream: object = None
) -> ArrayT: ...
@overload
def where(
    condition: object, x: object, y: object, *, out: object = None, stream: object = None
) -> HostArray: ...
def where(
    condition: object, x: object, y: object, *, out: object = None, stream: object = None
) -> object:
    """Take `x` where `condition` is not zero, and `y` elsewhere.

    Parameters
    ----------
    condition : array_like
        Of any numeric dtype.
    x, y : array_like or scalar
        Of any fixed-size dtype. All three arguments broadcast together.
    out : array, optional
        Receives the result. It may be `x` or `y` itself.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    array
        Of the kind of the first array among `x`, `y` and `condition`, and of the dtype that its
        library gives `x` and `y` together. A scalar that does not fit is an `OverflowError`.

    Examples
    --------
    >>> pyops.where(np.array([[True], [False]]), np.float32([1, 2]), -np.inf)
    array([[  1.,   2.],
           [-inf, -inf]], dtype=float32)
    """
    return invoke(_where, (x, y, condition), (), out, stream)


@Parser
def _where(x: Operand, y: Operand, condition: Operand) -> Parsed:
    return Where(promoted(leader([x, y, condition]), x, y)), (condition, x, y)


class Where(Elementwise):
    name = "where"
    inputs = scalars = broadcasts = ("condition", "x", "y")
    linear_in = ("x", "y")

    def infer(self, *inputs: Spec) -> Spec:
        require_number("condition", inputs[0].dtype)
        return super().infer(*inputs)

    def read_as(self, *inputs: Spec) -> Sequence[ElementType | None]:
        return BOOL, self.dtype, self.dtype

    def record(self, out: Layout, *inputs: Layout | Value) -> bytes:
        return pack("where", *inputs, out)

    def vjp(
        self, xp: Namespace, grad: Array, condition: Saved, x: Saved, y: Saved
    ) -> Sequence[Array | None]:
        fold = WhereGrad.to(
            grad.shape, x.shape if x.needed else None, y.shape if y.needed else None
        )
        return None, *cast(tuple[Array, Array], xp.bind_all(fold, grad, condition.value))

    def decompose(self, xp: Namespace, condition: Term, x: Term, y: Term) -> Array:
        sides = xp.astype(x, self.dtype), xp.astype(y, self.dtype)
        return xp.where(xp.astype(condition, BOOL), *sides)

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        given = cast(Sequence[Saved], inputs)
        unknown, *sides = [
            xp.full(each.shape, False, BOOL) if mask is None else mask
            for each, mask in zip(given, masks, strict=True)
        ]
        return xp.bind(Where(BOOL), unknown, True, xp.bind(Where(BOOL), given[0].value, *sides))


@overload
def where_grad(
    grad: ArrayT,
    condition: object,
    x_shape: Integers | None = None,
    y_shape: Integers | None = None,
    *,
    needs: Sequence[bool] = (True, True),
    out: object = None,
    stream: object = None,
) -> tuple[ArrayT | None, ArrayT | None]: ...
@overload
def where_grad(
    grad: object,
    condition: object,
    x_shape: Integers | None = None,
    y_shape: Integers | None = None,
    *,
    needs: Sequence[bool] = (True, True),
    out: object = None,
    stream: object = None,
) -> tuple[HostArray | None, HostArray | None]: ...
def where_grad(
    grad: object,
    condition: object,
    x_shape: Integers | None = None,
    y_shape: Integers | None = None,
    *,
    needs: Sequence[bool] = (True, True),
    out: object = None,
    stream: object = None,
) -> object:
    """Return the gradients of `where` with respect to `x` and `y`.

    Each selects its cells of `grad`, so a NaN on the other side does not reach it, and sums them
    over the axes along which its input was broadcast. The sums have the same bits on every run.

    Parameters
    ----------
    grad : array_like
        The gradient of the result; of a float or complex dtype.
    condition : array_like
        It broadcasts to the shape of `grad`.
    x_shape, y_shape : sequence of int, optional
        The shapes of `x` and `y`; by default that of `grad`.
    needs : pair of bool, optional
        Which of the two gradients to compute.
    out : pair, optional
        Arrays that receive the results; an entry may be ``None``. One may be `grad` itself.
    stream : stream or int, optional
        The CUDA stream to allocate and run on, instead of the current one.

    Returns
    -------
    dx, dy : array or None
        Of the dtype of `grad`.

    Examples
    --------
    >>> pyops.where_grad(np.array([1.0, 2.0, 4.0]), [True, False, False], y_shape=())
    (array([1., 0., 0.]), array(6.))
    """
    return invoke(_where_grad, (grad, condition), (x_shape, y_shape, needs), out, stream)


@Parser
def _where_grad(
    grad: Operand, condition: Operand, x_shape: object, y_shape: object, needs: object
) -> Parsed:
    wanted = as_sequence(needs) or ()
    if len(wanted) != 2:
        raise TypeError(f"needs must be a pair of booleans, not {needs!r}")
    named = {"x_shape": x_shape, "y_shape": y_shape}
    given = {name: own if own is None else as_shape(own, name) for name, own in named.items()}

    def define(full: Spec, mask: Spec) -> WhereGrad:
        shapes = []
        for (name, shape), is_wanted in zip(given.items(), wanted, strict=True):
            if shape is not None and not broadcasts_to(shape, full.shape):
                raise ValueError(f"{name} {shape} does not broadcast to grad's shape {full.shape}")
            shapes.append((full.shape if shape is None else shape) if is_wanted else None)
        return WhereGrad.to(full.shape, *shapes)

    return define, (grad, condition)


class WhereGrad(Primitive):
    #: The axes to sum over, counted from the end; None if the result is left out.
    x_sums: tuple[int, ...] | None
    y_sums: tuple[int, ...] | None

    #: How many of those, from the outermost, the result lacks. On the others it has one cell.
    x_lacks: int = 0
    y_lacks: int = 0

    name = "where_grad"
    inputs = ("grad", "condition")
    results = ("dx", "dy")
    scalars = broadcasts = ("condition",)
    linear_in = ("grad",)
    differentiable = 2

    @classmethod
    def to(cls, full: Shape, *shapes: Shape | None) -> "WhereGrad":
        """Make the one that sums a gradient of shape `full` down to the shapes of x and y."""

        def sums(shape: Shape) -> tuple[int, ...]:
            axes = range(-len(full), 0)
            return tuple(
                [
                    k
                    for k in axes
                    if k < -len(shape) or (holds(shape[k] == 1) and not holds(full[k] == 1))
                ]
            )

        x_sums, y_sums = [None if shape is None else sums(shape) for shape in shapes]
        return cls(x_sums, y_sums, *[0 if s is None else len(full) - len(s) for s in shapes])

    @property
    def along(self) -> tuple[int, ...] | None:
        summed = {*(self.x_sums or ()), *(self.y_sums or ())}
        return None if self.x_lacks or self.y_lacks else tuple(sorted(summed))

    def shared_axes(self, results: Sequence[Spec | None], *inputs: Spec) -> Sequence[SharedAxis]:
        full, shared = inputs[0].shape, []
        for axis, other in other_axes((), inputs):
            assert axis is not None
            own = axis - len(full)
            places = [
                None if sums is None or own in sums else axis - sum(k < own for k in sums[:lacks])
                for sums, lacks in self._sides
            ]
            shared.append((*places, axis, other))
        return shared

    @property
    def _sides(self) -> Sequence[tuple[tuple[int, ...] | None, int]]:
        return (self.x_sums, self.x_lacks), (self.y_sums, self.y_lacks)

    def infer(self, grad: Spec, condition: Spec) -> tuple[Spec | None, ...]:
        dtype = require_number("grad", grad.dtype, "float complex")
        require_number("condition", condition.dtype)
        if not broadcasts_to(condition.shape, grad.shape):
            raise ValueError(
                f"condition has shape {condition.shape}, which does not broadcast to grad's "
                f"{grad.shape}"
            )
        return tuple(
            None if sums is None else Spec.like(_folded(grad.shape, sums, lacks), dtype, grad)
            for sums, lacks in self._sides
        )

    def read_as(self, grad: Spec, condition: Spec) -> Sequence[ElementType | None]:
        return None, BOOL

    def record(
        self, out: tuple[Layout | None, Layout | None], grad: Layout, condition: Layout | Value
    ) -> bytes:
        results = [
            layout and layout.with_axes((sums or ())[:lacks])
            for layout, (sums, lacks) in zip(out, self._sides, strict=True)
        ]
        return pack("where_grad", grad, condition, *results)

    def vjp(
        self, xp: Namespace, outer: Sequence[Array | None], grad: Saved, condition: Saved
    ) -> Sequence[Array | None]:
        sides = [
            False
            if each is None or sums is None
            else xp.broadcast_to(each.reshape(_folded(grad.shape, sums, 0)), grad.shape)
            for each, (sums, _) in zip(outer, self._sides, strict=True)
        ]
        return xp.bind(Where(grad.dtype), condition.value, *sides), None

    def batched(self, xp: Namespace, grad: Array, condition: Term) -> Results:
        return xp.bind_all(self, *aligned([grad, condition]))

    def decompose(self, xp: Namespace, grad: Array, condition: Term) -> Results:
        def fold(chosen: Array, sums: tuple[int, ...], lacks: int) -> Array:
            summed = xp.sum(chosen, [axis % grad.ndim for axis in sums]) if sums else chosen
            return summed.reshape(_folded(grad.shape, sums, lacks))

        mask = xp.astype(condition, BOOL)
        return tuple(
            None if sums is None else fold(xp.where(~mask if side else mask, grad, 0), sums, lacks)
            for side, (sums, lacks) in enumerate(self._sides)
        )


def _folded(full: Shape, sums: tuple[int, ...], lacks: int) -> Shape:
    axes = enumerate(full, -len(full))
    return tuple([1 if axis in sums else n for axis, n in axes if axis not in sums[:lacks]])


def selected_sum(xp: Namespace, grad: Array, chosen: Array, shape: Shape) -> Array:
    """Return the gradient of an input of that shape, which gave the result's `chosen` cells."""
    fold = WhereGrad.to(grad.shape, shape, None)
    return cast(tuple[Array, None], xp.bind_all(fold, grad, chosen))[0]
