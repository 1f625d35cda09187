"""Declare each parameter once: its annotation is both its static type and its run-time check."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
)

import numpy as np

_Class = TypeVar("_Class", bound=type)


class InvalidParameterError(ValueError, TypeError):
    """A parameter has the wrong type or is out of range."""


class Check(NamedTuple):
    """A condition on a value, and the words that complete "must be ..."."""

    holds: Callable[[Any], bool]
    description: str

    def __repr__(self) -> str:
        return repr(self.description)


def _is_precision(value: Any) -> bool:
    return isinstance(value, str | type | np.dtype) and any(
        value in (kind, kind.__name__, np.dtype(kind).str) or value is float
        for kind in (np.float32, np.float64)
    )


Count = Annotated[int, Check(lambda n: 1 <= n < 2**63, "a positive integer")]
Natural = Annotated[int, Check(lambda n: 0 <= n < 2**63, "a non-negative integer")]
Finite = Annotated[float, Check(math.isfinite, "a finite number")]
Positive = Annotated[float, Check(lambda x: 0 < x < math.inf, "a positive number")]
NonNegative = Annotated[float, Check(lambda x: 0 <= x < math.inf, "a non-negative number")]
Fraction = Annotated[float, Check(lambda x: 0 <= x < 1, "a number in [0, 1)")]
Probability = Annotated[float, Check(lambda x: 0 <= x <= 1, "a number in [0, 1]")]
Rate = Annotated[float, Check(lambda x: 0 < x <= 1, "a number in (0, 1]")]
Patience = Count | Annotated[float, Check(lambda x: x == math.inf, "infinity")]
Precision = Annotated[Any, Check(_is_precision, "float32 or float64")]
ArrayParameter = Annotated[Any, Check(lambda x: np.ndim(x) > 0, "an array")]
Seed = Natural | np.random.RandomState | None

# The built-in types come first, since a test against an abstract one is slow.
_INTEGERS, _NUMBERS, _WORDS = (int, Integral), (float, int, Real), (str, int, Integral)
_PLAIN: dict[Any, Check] = {
    Any: Check(lambda _: True, "anything"),
    NoneType: Check(lambda x: x is None, "None"),
    bool: Check(lambda x: isinstance(x, bool | np.bool_), "a boolean"),
    int: Check(lambda x: isinstance(x, _INTEGERS) and not isinstance(x, bool), "an integer"),
    float: Check(lambda x: isinstance(x, _NUMBERS) and not isinstance(x, bool), "a number"),
}


def _is_sequence(value: Any) -> bool:
    return isinstance(value, (list, tuple, range)) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


@cache
def _check_for(hint: Any) -> Check:
    """Translate a type annotation."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is tuple and args[-1] is ...:
        origin, args = Sequence, args[:1]
    if origin is Annotated:
        base, extra = _check_for(args[0]), args[1]
        return Check(lambda x: base.holds(x) and extra.holds(x), extra.description)
    if origin is Literal:
        return Check(lambda x: isinstance(x, _WORDS) and x in args, " or ".join(map(repr, args)))
    if origin is Callable:
        return Check(callable, "a callable")
    if origin not in (Union, UnionType, Sequence, tuple):
        kind = origin or hint
        return _PLAIN.get(hint) or Check(lambda x: isinstance(x, kind), f"a {kind.__name__}")
    parts = [_check_for(arg) for arg in args]
    words = [part.description for part in parts]
    if origin is Sequence:
        return Check(
            lambda x: _is_sequence(x) and all(map(parts[0].holds, x)),
            f"a sequence (each item {words[0]})",
        )
    if origin is tuple:
        return Check(
            lambda x: (
                _is_sequence(x)
                and len(x) == len(parts)
                and all(part.holds(item) for part, item in zip(parts, x, strict=True))
            ),
            f"a tuple ({', '.join(words)})",
        )
    return reduce(_either, parts)


def _either(first: Check, second: Check) -> Check:
    words = f"{first.description} or {second.description}"
    return Check(lambda x: first.holds(x) or second.holds(x), words)


def check_argument(name: str, value: Any, hint: Any) -> None:
    """Raise unless ``value`` fits the annotation ``hint``. For arguments of functions."""
    if not (check := _check_for(hint)).holds(value):
        raise _refusal(check, value, name)


def _refusal(check: Check, value: Any, name: str) -> InvalidParameterError:
    return InvalidParameterError(f"{name} must be {check.description}. Got {value!r} instead.")


@cache
def _declared(cls: Any) -> list[tuple[str, Any, Check]]:
    fields: Sequence[Any] = dataclasses.fields(cls)
    return [(f.name, f.default, _check_for(f.type)) for f in fields]


def check_parameters(estimator: Any) -> None:
    """Raise on the first parameter that does not fit its annotation."""
    cls: Any = type(estimator)
    for name, default, check in _declared(cls):
        if (value := getattr(estimator, name)) is not default and not check.holds(value):
            raise _refusal(check, value, f"The {name!r} parameter of {cls.__name__}")


@dataclass_transform(eq_default=False)
def parameters(cls: _Class) -> _Class:
    """Write an estimator's ``__init__`` from its annotated class attributes and its bases'.

    Parameters after ``_: KW_ONLY`` are keyword-only. Annotations may use the aliases of this
    module, ``Literal``, unions, ``Sequence[...]``, fixed-length tuples, callables and classes.
    """
    made: Any = dataclasses.dataclass(eq=False, repr=False)(cls)
    made.__init__.__annotations__ = {}  # ``help`` would spell out every alias
    return made
