"""Layers for images: (height, width, channels), each flattened into one row of a batch."""

import math
from dataclasses import replace
from typing import Any, Literal

from axonal.base.parameters import Fraction, Natural, NonNegative, Positive
from axonal.nn.activations import Activation
from axonal.nn.layers import (
    Node,
    Shape,
    Span,
    Width,
    as_image,
    check_arguments,
    make_node,
    normalization,
    title,
)

Pair = Width | tuple[Width, Width]  # one number for both axes, or (rows, columns)
Margin = Natural | tuple[Natural, Natural]
Padding = Literal["same", "valid"] | Margin


def reshape(x: Node, shape: Shape) -> Node:
    """The same numbers as an image, or as a flat row. It costs nothing, and is not a layer.

    ``dense`` takes an image as it is, so flattening is seldom needed.
    """
    check_arguments("reshape", "", x=(x, Node), shape=(shape, Shape))
    width, image = as_image(shape)
    if width != x.width:
        raise ValueError(f"Cannot reshape {x.shape}, which is {x.width} numbers, to {shape}.")
    return replace(x, image=image)


def conv(
    x: Node,
    channels: int,
    kernel_size: Pair = 3,
    activation: Activation = "identity",
    *,
    stride: Pair = 1,
    padding: Padding = "same",
    frozen: bool = False,
    name: str = "",
) -> Node:
    """A 2-D convolution, with weights (rows, columns, input channels, channels) and a bias.

    ``padding`` is the zeros on each side. "same" gives ``ceil(n / stride)`` pixels from n, with the
    odd zero at the end, and "valid" is 0. The kernel is not flipped.
    """
    check_arguments("conv", name, channels=(channels, Width), frozen=(frozen, bool))
    pixels, window = _shrink("conv", name, x, kernel_size, stride, padding)
    return _windowed("conv", name, x, (*pixels, channels), window, activation, bool(frozen))


def conv_transpose(
    x: Node,
    channels: int,
    kernel_size: Pair = 4,
    activation: Activation = "identity",
    *,
    stride: Pair = 1,
    padding: Padding = "same",
    output_padding: Margin = 0,
    frozen: bool = False,
    name: str = "",
) -> Node:
    """The transpose of ``conv``, with weights (rows, columns, channels, input channels) and a bias.

    From n pixels, "same" gives ``n * stride``, and a number ``padding`` gives
    ``(n - 1) * stride + kernel_size - 2 * padding``. ``output_padding`` adds to either.
    """
    kind = "conv_transpose"
    check_arguments(
        kind,
        name,
        channels=(channels, Width),
        output_padding=(output_padding, Margin),
        frozen=(frozen, bool),
    )
    pixels, window = [], []
    axes = _axes(kind, name, x, kernel_size, stride, padding)
    for (n, k, step, pad), extra in zip(axes, _both(output_padding), strict=True):
        pixels.append(extra + (n * step if pad is None else (n - 1) * step + k - 2 * pad))
        window.append(Span(k, step, max(k - step, 0) // 2 if pad is None else pad))
        if pixels[-1] <= (n - 1) * step - window[-1].padding or pixels[-1] < 1:
            raise ValueError(f"{title(kind, name)}: padding={padding} crops away whole windows.")
    return _windowed(kind, name, x, (*pixels, channels), window, activation, bool(frozen))


def max_pool(
    x: Node,
    size: Pair = 2,
    *,
    stride: Pair | None = None,
    padding: Padding = "valid",
    name: str = "",
) -> Node:
    """The largest value of each window. ``stride`` is ``size`` unless given."""
    return _pool("max_pool", name, x, size, stride, padding)


def average_pool(
    x: Node,
    size: Pair = 2,
    *,
    stride: Pair | None = None,
    padding: Padding = "valid",
    name: str = "",
) -> Node:
    """The mean of each window, in which padding does not count."""
    return _pool("average_pool", name, x, size, stride, padding)


def upsample(x: Node, factor: Pair = 2, *, name: str = "") -> Node:
    """Each pixel repeated ``factor`` times along each axis."""
    check_arguments("upsample", name, factor=(factor, Pair))
    height, width, channels = _image("upsample", name, x)
    down, across = _both(factor)
    window = [Span(down, down, 0), Span(across, across, 0)]
    return _windowed("upsample", name, x, (height * down, width * across, channels), window)


def instance_norm(
    x: Node,
    activation: Activation = "identity",
    *,
    epsilon: Positive = 1e-5,
    frozen: bool = False,
    name: str = "",
) -> Node:
    """``activation(gain * s + bias)``, where ``s`` has each channel of each image standardised."""
    _image("instance_norm", name, x)
    return normalization("instance_norm", x, activation, epsilon, frozen, name)


def jitter(
    x: Node, shift: float = 0.0, rotation: float = 0.0, stretch: float = 0.0, *, name: str = ""
) -> Node:
    """In training, distorts each image at random; in prediction, does nothing.

    Along each axis an image moves by up to ``shift`` pixels and grows or shrinks by up to the
    fraction ``stretch``, and it turns by up to ``rotation`` degrees. Its edge fills the gaps.
    """
    check_arguments(
        "jitter",
        name,
        shift=(shift, NonNegative),
        rotation=(rotation, NonNegative),
        stretch=(stretch, Fraction),
    )
    image, limits = _image("jitter", name, x), (float(shift), float(rotation), float(stretch))
    return make_node("jitter", name, (x,), image, "identity", jitter=limits)


def _pool(kind: str, name: str, x: Node, size: Pair, stride: Pair | None, padding: Padding) -> Node:
    pixels, window = _shrink(kind, name, x, size, size if stride is None else stride, padding)
    return _windowed(kind, name, x, (*pixels, x.shape[2]), window)


def _shrink(
    kind: str, name: str, x: Node, size: Pair, stride: Pair, padding: Padding
) -> tuple[list[int], list[Span]]:
    """For each axis, how many windows fit on ``x``, and where."""
    pixels, window = [], []
    for n, k, step, pad in _axes(kind, name, x, size, stride, padding):
        count = math.ceil(n / step) if pad is None else (n + 2 * pad - k) // step + 1
        if count < 1:
            raise ValueError(
                f"{title(kind, name)}: a window of size {size} does not fit an image of shape "
                f"{x.shape} with padding={padding!r}."
            )
        pixels.append(count)
        window.append(
            Span(k, step, max((count - 1) * step + k - n, 0) // 2 if pad is None else pad)
        )
    return pixels, window


def _axes(
    kind: str, name: str, x: Node, size: Pair, stride: Pair, padding: Padding
) -> list[tuple[int, int, int, int | None]]:
    """For each axis: the pixels of ``x``, size, stride, and padding (None for "same")."""
    side = "size" if kind.endswith("pool") else "kernel_size"
    check_arguments(
        kind, name, **{side: (size, Pair)}, stride=(stride, Pair), padding=(padding, Padding)
    )
    pads = (
        {"same": (None, None), "valid": (0, 0)}[padding]
        if isinstance(padding, str)
        else _both(padding)
    )
    if any(pad is not None and pad >= k for pad, k in zip(pads, _both(size), strict=True)):
        raise ValueError(f"{title(kind, name)}: padding={padding} must be less than {side}={size}.")
    return list(zip(_image(kind, name, x)[:2], _both(size), _both(stride), pads, strict=True))


def _windowed(
    kind: str,
    name: str,
    x: Node,
    shape: tuple[int, ...],
    window: list[Span],
    activation: Activation = "identity",
    frozen: bool = False,
) -> Node:
    details = {"source": x.image, "window": tuple(window), "frozen": frozen}
    return make_node(kind, name, (x,), shape, activation, **details)


def _image(kind: str, name: str, x: Node) -> tuple[int, ...]:
    check_arguments(kind, name, x=(x, Node))
    if not x.image:
        raise ValueError(
            f"{title(kind, name)} needs an image, not a flat row of {x.width}. Give inputs or "
            "reshape a shape (height, width, channels)."
        )
    return x.image


def _both(value: Any) -> tuple[int, int]:
    down, across = value if hasattr(value, "__len__") else (value, value)
    return int(down), int(across)
