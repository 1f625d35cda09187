"""The vocabulary in which the rules state what fitted state must be."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from axonal import _core
from axonal.base.distance import Metric, MetricName, Space
from axonal.base.parameters import Count, Positive, Precision, check_argument
from axonal.base.samples import Array
from axonal.base.scaling import Scaling
from axonal.nn import Graph
from axonal.nn.layers import Layer, Width

FLOAT = "f4 f8"


class Inspection:
    """Reads a model's attributes by dotted paths, and raises on the first that does not fit."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def require(self, holds: Any, complaint: str) -> None:
        if not holds:
            raise ValueError(f"in {type(self.model).__name__}, {complaint}")

    def has(self, name: str) -> bool:
        return name in vars(self.model)

    def get(self, path: str, hint: Any = Any) -> Any:
        """The value, which must fit the annotation ``hint``."""
        name, *steps = path.split(".")
        self.require(self.has(name), f"{name} is missing")
        value = vars(self.model)[name]
        for step in steps:
            parts = value._asdict() if hasattr(value, "_asdict") else value
            if isinstance(parts, tuple | list) and step.isdigit() and int(step) < len(parts):
                value = parts[int(step)]
            else:
                self.require(isinstance(parts, dict) and step in parts, f"{path} is missing")
                value = parts[step]
        check_argument(f"{type(self.model).__name__}.{path}", value, hint)
        return value

    def all(self, hint: Any, names: str) -> None:
        for name in names.split():
            self.get(name, hint)

    def is_set(self, path: str) -> bool:
        return self.get(path) is not None

    def curve(self, path: str) -> None:
        kinds = {*map(type, self.get(path, list))}
        self.require(all(issubclass(x, Real) for x in kinds), f"{path} must hold numbers")

    def equal(self, path: str, expected: Any) -> None:
        value = self.get(path, tuple[int, ...] if isinstance(expected, tuple) else int)
        self.require(value == expected, f"{path} is {value}, not {expected}")

    def array(self, path: str, dtypes: str, *shape: int | None) -> Array:
        """``dtypes`` is as in "f4 f8", or empty for any. None stands for any positive length."""
        value = self.get(path)
        if not path.startswith("_") and isinstance(value, list | tuple | float | np.number):
            value = np.asarray(value)  # users may assign public attributes
        self.require(isinstance(value, np.ndarray), f"{path} is not an array")
        if path.startswith("_") or dtypes != "f8":
            fits = not dtypes or value.dtype in map(np.dtype, dtypes.split())
        else:
            fits = value.dtype.kind in "fiu"
        self.require(fits, f"{path} has the type {value.dtype}, not {dtypes}")
        pairs = zip(value.shape, shape, strict=False)
        self.require(
            value.ndim == len(shape) and all(n > 0 if m is None else n == m for n, m in pairs),
            f"{path} has the shape {value.shape}, not {shape}",
        )
        return value

    def indices(self, path: str, allowed: range, *shape: int | None) -> Array:
        values = self.array(path, "i8", *shape)
        self.require(
            ((allowed.start <= values) & (values < allowed.stop)).all(),
            f"{path} holds numbers outside {allowed}",
        )
        return values

    def columns(self, path: str) -> None:
        """Numbers of some of the input's columns, or of none."""
        self.indices(path, range(self.n_features), self.get(path, np.ndarray).size)

    def shape(self, path: str, size: int) -> tuple[int, ...]:
        """A tuple of lengths, whose product is ``size``."""
        shape = self.get(path, tuple[Count, ...])
        self.require(math.prod(shape) == size, f"{path} is {shape}, which is not {size} numbers")
        return shape

    @property
    def n_features(self) -> int:
        return self.get("n_features_in_", Count)

    @property
    def n_classes(self) -> int:
        return len(self.array("classes_", "", None))

    def scaling(self, path: str, width: int | None, kind: type = Scaling) -> int:
        """Returns the width."""
        self.get(path, kind)
        width = len(self.array(f"{path}.offset", "f8", width))
        return len(self.array(f"{path}.factor", "f8", width))

    def metric(self, path: str, width: int) -> None:
        self.get(path, Metric)
        self.get(f"{path}.name", MetricName)
        self.all(Positive, f"{path}.p {path}.r")
        if self.is_set(f"{path}.feature_weights"):
            self.array(f"{path}.feature_weights", "f8", width)

    def space(self, path: str, width: int) -> None:
        self.scaling(path, width, Space)
        self.metric(f"{path}.metric", width)
        self.get(f"{path}.dtype", Precision)

    def graph(self, path: str, n_inputs: int | None, n_outputs: int | None) -> Graph:
        graph = checked_graph(self.get(path, tuple[Layer, ...]))
        found = graph.n_inputs, graph.n_outputs
        self.require(
            found == (n_inputs or found[0], n_outputs or found[1]),
            f"{path} has {found} inputs and outputs, not {n_inputs, n_outputs}",
        )
        return graph

    def nested(self, name: str, n_features: int) -> "Inspection":
        """A fitted estimator, whose own state is checked on its own."""
        inner = self.get(name)
        self.require(hasattr(inner, "predict"), f"{name} is not an estimator")
        self.require(
            getattr(inner, "n_features_in_", None) == n_features,
            f"{name} is not fitted to {n_features} features",
        )
        return Inspection(inner)


Rule = Callable[[Inspection], None]
RULES: dict[type, Rule] = {}


def rule(cls: type) -> Callable[[Rule], Rule]:
    """Declares what holds for a fitted ``cls`` and its subclasses. Those of its bases run first."""
    return lambda check: RULES.setdefault(cls, check)


def checked_graph(layers: tuple[Layer, ...]) -> Graph:
    """The graph, if each layer fits those that it reads. This allocates nothing."""
    check_argument("A graph", layers, tuple[Layer, ...])
    if len(layers) < 2 or len({layer.name for layer in layers}) < len(layers):
        raise ValueError("a graph needs an input and further layers, each with its own name")
    for number, layer in enumerate(layers):
        if not _fits(layer, number, layers):
            raise ValueError(f"the layer {layer.name!r} does not fit its graph")
    return Graph.of(layers)


def _fits(layer: Layer, number: int, layers: tuple[Layer, ...]) -> bool:
    lengths = [layer.width, *layer.image, *layer.source, *(x.width for x in layer.activations)]
    lengths += [n for span in layer.window for n in (span.size, span.stride, span.padding + 1)]
    check_argument(f"The lengths in layer {layer.name!r}", tuple(lengths), tuple[Width, ...])
    if not (
        layer.kind in _core.LayerKind.__members__
        and (layer.kind == "input") == (number == 0) == (not layer.inputs)
        and all(0 <= source < number for source in layer.inputs)
        and all(x.name in _core.ActivationKind.__members__ for x in layer.activations)
        and sum(x.width for x in layer.activations) == layer.width
        and (not layer.image or (len(layer.image), math.prod(layer.image)) == (3, layer.width))
        and len(layer.jitter) in (0, 3)
    ):
        return False
    widths = [layers[source].width for source in layer.inputs]
    if len(layer.links) not in (0, sum(widths) * layer.width):
        return False
    if layer.kind in ("conv", "conv_transpose", "max_pool", "average_pool", "upsample"):
        lengths = [len(layer.source), len(layer.image), len(layer.window)]
        return lengths == [3, 3, 2] and widths == [math.prod(layer.source)]
    if layer.source or layer.window:
        return False
    if layer.kind in ("dense", "closeness"):
        return len(widths) == 1
    return sum(widths) == layer.width if layer.kind == "concatenate" else {*widths} <= {layer.width}
