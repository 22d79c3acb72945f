"""The base of every operator's definition."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, cast

from pyops._arguments import holds
from pyops._core.libraries import Array, Binder, Blocks, Namespace, Results, Saved, Term
from pyops._core.spec import Ragged, Spec, differ
from pyops._native.dtypes import BOOL, ElementType
from pyops._native.layout import Layout
from pyops._native.records import Table

#: One result, or an entry for each of `Primitive.results`, which is None if it is left out.
Inferred: TypeAlias = Spec | tuple[Spec | None, ...]

#: One axis of a call: its number in each result and then in each input, or None where that is
#: left out, lacks the axis or is broadcast along it.
SharedAxis: TypeAlias = tuple[int | None, ...]

#: Every Primitive, by its name.
PRIMITIVES: dict[str, type["Primitive"]] = {}


if TYPE_CHECKING:
    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**options):  # Python 3.10 has none, and only type checkers read it
        return lambda cls: cls


@dataclass_transform(frozen_default=True)
class Primitive:
    """An operator's normalised options, and all of its rules. Each subclass is a dataclass.

    The fields are also torch's schema. Each is a bool, an int, a float, a complex, a str, an
    `ElementType`, a tuple of one of the first five, or one of those or None. A rule's `*inputs`
    are the entries of `inputs`, with None for one that is left out. A list of arrays is one
    argument: a `Ragged` in the place of Specs, a `Table` in that of Layouts, and else a list.
    """

    name: ClassVar[str]

    #: In the order of the C function that runs it. The first may be "*name", for many arrays.
    inputs: ClassVar[tuple[str, ...]]
    results: ClassVar[tuple[str, ...]] = ("out",)

    #: The inputs that may be None.
    optional: ClassVar[tuple[str, ...]] = ()

    #: The inputs that are often numbers, and stay numbers in a traced graph.
    scalars: ClassVar[tuple[str, ...]] = ()

    #: The inputs that go to the call's device if they are on the host, and do not set the result's
    #: kind. On a device they must have the dtype that they are read as.
    portable: ClassVar[tuple[str, ...]] = ()

    #: The inputs that `chunked` takes as ndarrays, and not as lazy arrays.
    stays_on_host: ClassVar[tuple[str, ...]] = ()

    #: The inputs that `batched` also takes with a first axis of one cell, for all of the batch.
    broadcasts: ClassVar[tuple[str, ...]] = ()

    #: The result is linear in these together, and has no derivative in any other input. That
    #: gives forward mode, and says that their values are not saved.
    linear_in: ClassVar[tuple[str, ...]] = ()

    #: It is an error to ask for a derivative in these.
    has_no_derivative_in: ClassVar[tuple[str, ...]] = ()

    #: Each cell of the result is a copy of a cell of those, so a mask can move with the cells.
    only_moves: ClassVar[bool] = False

    #: How many of the results have a derivative.
    differentiable: ClassVar[int] = 1

    #: The first input is also the result, and reaches the plan only as that.
    in_place: ClassVar[bool] = False

    #: The plan takes a scalar of any size by value, and not only one of 1, 2, 4, 8 or 16 bytes.
    takes_wide_values: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        # Generating the other methods, or a docstring, for each class would double the import time.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(cls, repr=False, eq=False)
        if "name" in vars(cls):
            PRIMITIVES[cls.name] = cls

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    #: ``infer(*inputs)`` goes from Specs to Specs, and makes every check of shapes and dtypes.
    infer: Callable[..., Inferred]

    #: ``record(out, *inputs)`` packs what C makes the plan from. It is given Layouts, a Value for a
    #: scalar, and `out` in the structure that `infer` returned.
    record: Callable[..., bytes]

    @property
    def along(self) -> tuple[int, ...] | None:
        """The axes that it works along, counted from the end.

        On all others, and on any new first one, inputs broadcast and cells are independent. None
        if it cannot be put so.
        """
        return None

    def shared_axes(self, results: Sequence[Spec | None], *inputs: Any) -> Sequence[SharedAxis]:
        """From the Specs, the axes along which a call can be cut into calls on its parts.

        `record` is given the parts' layouts. A result that lacks such an axis is the parts' sum.
        """
        return [] if self.along is None else other_axes(self.along, [*results, *inputs])

    @property
    def checks_values(self) -> bool:
        """Whether a run can fail because of what its inputs hold."""
        return False

    def read_as(self, *inputs: Any) -> Sequence[ElementType | None]:
        """From the Specs, the dtype to which each input is converted exactly, or else None.

        A scalar that has one is passed by value. An array is passed as it is if the plan can
        convert it without loss.
        """
        return [None] * len(inputs)

    def saves(self, needed: Collection[str]) -> Collection[str]:
        """The inputs whose values `vjp` reads for the gradients of those that are `needed`.

        With "out" among them, it is also given the first result, by that keyword.
        """
        return {name.lstrip("*") for name in self.inputs} - {*self.linear_in}

    def linear_part(self) -> "Primitive":
        """The same, without the values that its options put into the result."""
        return self

    def vjp(self, xp: Namespace, grad: Any, /, *inputs: Any) -> Sequence[Any]:
        """From the result's gradient and each input as `Saved`, the inputs' gradients.

        `grad` is a tuple if several results have one. Complex gradients are conjugated, as torch's
        are. The bridge sums each over the axes that were broadcast, and gives it its input's dtype.
        """
        raise NotImplementedError(f"{self.name} has no gradient")

    def jvp(
        self,
        xp: Namespace,
        result: Array,
        inputs: Sequence[Saved | None],
        tangents: Sequence[Array | None],
    ) -> Results:
        """From the tangents of the inputs that are `needed`, those of the results."""
        if self.linear_in:
            terms: list[Term | None] = []
            for name, each, tangent in zip(self.names(len(inputs)), inputs, tangents, strict=True):
                if each is None or name not in self.linear_in:
                    terms.append(each and each.value)
                elif tangent is None and name in self.scalars and each.shape == ():
                    terms.append(False)
                else:
                    terms.append(xp.full(each.shape, 0, each.dtype) if tangent is None else tangent)
            return xp.bind_all(self.linear_part(), *terms)
        return self.jvp_from_vjp(xp, result, inputs, tangents)

    def jvp_from_vjp(
        self,
        xp: Namespace,
        result: Array,
        inputs: Sequence[Saved | None],
        tangents: Sequence[Array | None],
    ) -> Results:
        needed = [k for k, tangent in enumerate(tangents) if tangent is not None]

        def pull_back(grad: Array) -> list[Array]:
            gradients = self.gradients(xp, grad, inputs, result)
            return [fitted(xp, gradients[k], cast(Saved, inputs[k])) for k in needed]

        return xp.transposed(pull_back, result, [cast(Array, tangents[k]) for k in needed])

    def batched(self, xp: Namespace, *inputs: Any) -> Results:
        """Apply it to inputs whose arrays all have a new first axis, which the results get too."""
        if self.along is None:
            raise NotImplementedError(f"{self.name} cannot be mapped over an axis")
        return xp.bind_all(self, *aligned(inputs))

    def decompose(self, xp: Namespace, *inputs: Any) -> Results:
        """Compute it with a library's standard operators, for export."""
        raise NotImplementedError(f"{self.name} has no form in standard operators to export")

    def chunked(self, blocks: Blocks, *inputs: Any) -> Results:
        """Apply it lazily to arrays that are cut into chunks."""
        raise NotImplementedError

    def masked(
        self, xp: Binder, inputs: Sequence[Saved | None], masks: Sequence[Array | None]
    ) -> Array:
        """From the masks of those inputs that have one, the first result's."""
        terms: list[Term | None] = []
        for name, each, mask in zip(self.names(len(inputs)), inputs, masks, strict=True):
            moves = self.only_moves and name in self.linear_in
            if mask is not None and not moves:
                raise TypeError(f"{name} is a masked array, whose mask {self.name} cannot keep")
            if each is None or not moves:
                terms.append(each and each.value)
            elif mask is None:
                terms.append(False if name in self.scalars else xp.full(each.shape, False, BOOL))
            else:
                terms.append(mask)
        return xp.bind(self.on_masks(), *terms)

    def on_masks(self) -> "Primitive":
        """The Primitive that moves masks as this one moves cells."""
        return self.linear_part()

    # The bridges hold a call's inputs in one flat list, and reach the rules through these.

    def grouped(
        self, inputs: Sequence[Any], group: Callable[[Any], object] = list
    ) -> tuple[Any, ...]:
        """Give one argument for each of `Primitive.inputs`."""
        if self.inputs[0][0] != "*":
            return tuple(inputs)
        count = len(inputs) - len(self.inputs) + 1
        return group(inputs[:count]), *inputs[count:]

    def specs_of(self, specs: Sequence[Spec | None]) -> Sequence[Any]:
        name = self.inputs[0]
        return self.grouped(specs, partial(Ragged.of, name[1:])) if name[0] == "*" else specs

    def results_of(self, specs: Sequence[Spec | None]) -> Sequence[Spec | None]:
        inferred = self.infer(*self.specs_of(specs))
        return (inferred,) if isinstance(inferred, Spec) else inferred

    def reads_of(self, specs: Sequence[Spec | None]) -> Sequence[ElementType | None]:
        return [*[None] * (len(specs) - len(self.inputs)), *self.read_as(*self.specs_of(specs))]

    def record_of(self, outs: Sequence[Layout | None], fields: Sequence[object]) -> bytes:
        return self.record(
            outs[0] if len(outs) == 1 else tuple(outs), *self.grouped(fields, Table.of)
        )

    def require_derivatives(self, names: Iterable[str]) -> None:
        for name in {*names} & {*self.has_no_derivative_in}:
            raise NotImplementedError(f"{self.name} has no gradient in {name}; pass it without one")

    def saved_for(self, inputs: Sequence[Saved | None]) -> Collection[str]:
        named = zip(self.names(len(inputs)), inputs, strict=True)
        return self.saves({name for name, each in named if each and each.needed})

    def gradients(
        self, xp: Namespace, grad: object, inputs: Sequence[Saved | None], result: Array | None
    ) -> Sequence[Array | None]:
        keywords = {"out": result} if "out" in self.saved_for(inputs) else {}
        first, *others = self.vjp(xp, grad, *self.grouped(inputs), **keywords)
        return [*first, *others] if self.inputs[0][0] == "*" else [first, *others]

    @classmethod
    def names(cls, count: int) -> Sequence[str]:
        """The entry of `inputs`, without its star, for each of so many inputs."""
        first, *others = cls.inputs
        return [first[1:]] * (count - len(others)) + others if first[0] == "*" else cls.inputs


def other_axes(along: Iterable[int], specs: Sequence[Spec | None]) -> list[SharedAxis]:
    """Return the axes of arrays that broadcast together, but for some, counted from the end."""
    shapes = [() if spec is None else spec.shape for spec in specs]
    shared = []
    for axis in sorted(set(range(-max(map(len, shapes)), 0)) - set(along)):
        places = [len(s) + axis if len(s) >= -axis and s[axis] > 1 else None for s in shapes]
        if any(place is not None for place in places):
            shared.append(tuple(places))
    return shared


def aligned(inputs: Sequence[Term | None]) -> list[Term | None]:
    """Give batched arrays one rank, by new axes after the batch's."""
    ranks = [getattr(x, "ndim", 0) for x in inputs]
    rank = max(ranks)
    return [
        cast(Array, x)[(slice(None),) + (None,) * (rank - own)] if own else x
        for x, own in zip(inputs, ranks, strict=True)
    ]


def fitted(xp: Namespace, gradient: Array | None, given: Saved) -> Array:
    """Give a gradient the shape and the dtype of its input."""
    if gradient is None:
        return xp.full(given.shape, 0, given.dtype)
    if differ(gradient.shape, given.shape):
        extra = gradient.ndim - len(given.shape)
        spread = [k for k, n in enumerate(given.shape, extra) if holds(n != gradient.shape[k])]
        gradient = xp.sum(gradient, [*range(extra), *spread]).reshape(given.shape)
    own = xp.dtype(gradient)
    if own == given.dtype:
        return gradient
    loses_parts = own.kind == "complex" and given.dtype.kind != "complex"
    return xp.astype(gradient.real if loses_parts else gradient, given.dtype)
