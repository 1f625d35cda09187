"""Every call of the image models, at every size."""

from functools import partial

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

import axonal as ax
from bench.image import peers


def blots(n, shape, dtype):
    """Images of one bright, rough ellipse each, in a class by its proportions."""
    rng = np.random.default_rng(0)
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    down, across = rng.uniform(0.3, 0.8, (2, min(n, 500), 1, 1))
    inside = (y / down) ** 2 + (x / across) ** 2 < 1
    images = (rng.uniform(200, 255, (len(inside), *shape)).T * inside.T).T.astype(dtype)
    classes = np.digitize((down / across).ravel(), [0.8, 1.25])
    return np.resize(images, (n, *shape)), np.resize(classes, n)


def close(ours, theirs):
    return np.allclose(ours, theirs.reshape(ours.shape), atol=1e-3)


STAGES = (16, 32, 64)
SMALL, USUAL, ODD = ((8, 8), STAGES), ((28, 28), STAGES), ((37, 23, 3), (7, 19, 41))


def fitted_network(shape, channels, dtype):
    model = ax.ConvClassifier(channels, max_iter=1, dtype=dtype, random_state=0)
    X, y = blots(30, shape, dtype)
    build = partial(peers.same_network, model.fit(X, y).network_)
    return model, partial(peers.PyTorchClassifier, build, X)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_train_network(sweep, method):
    def rivals(n, shape, channels, dtype):
        X, y = blots(n, shape, dtype)
        ours, start = fitted_network(shape, channels, dtype)
        theirs = start()
        return {
            "Axonal": lambda: getattr(ours, method)(X, y),
            "PyTorch": lambda: (start() if method == "fit" else theirs).fit(X, y),
        }

    sizes = {"small": (50, *SMALL), "usual": (128, *USUAL), "odd": (131, *ODD)}
    sweep(f"ConvClassifier.{method}", rivals, **sizes, one_row=method != "fit")


def test_predict_network(sweep):
    def rivals(n, shape, channels, dtype):
        X = blots(n, shape, dtype)[0]
        ours, start = fitted_network(shape, channels, dtype)
        calls = {"Axonal": ours.predict, "PyTorch": start().fit(*blots(9, shape, dtype)).predict}
        if dtype == np.float32:
            calls["ONNX Runtime"] = peers.onnx_predictor(ours)
        if n <= 300:
            calls["NumPy"] = peers.numpy_predictor(ours, dtype)
        for library in calls.keys() - {"PyTorch"}:  # which has weights of its own
            assert np.array_equal(calls[library](X[:20]), ours.predict(X[:20]))
        return {library: partial(call, X) for library, call in calls.items()}

    sweep(
        "ConvClassifier.predict", rivals, small=(50, *SMALL), usual=(300, *USUAL), odd=(131, *ODD)
    )


def scipy_capture(X, size=28, margin=2):
    """Less than Axonal's job: it knows that the background is zero, and keeps specks."""
    out = np.zeros((len(X), size, size), X.dtype)
    for image, canvas in zip(X.max(axis=3) if X.ndim == 4 else X, out, strict=True):
        peak = image.max()
        box = image[ndimage.find_objects(np.uint8(image > 0.4 * peak))[0]] / peak
        step = max(box.shape) / (size - 2 * margin)
        offset = (np.array(box.shape) - 1 - (size - 1) * step) / 2
        ndimage.affine_transform(box, [step, step], offset, output=canvas, order=1)
    return out


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_letters(sweep, method):
    def rivals(n, shape, dtype):
        X, y = blots(n, shape, dtype)
        some = blots(30, shape, dtype)
        ours = ax.LetterRecognizer(ax.ConvClassifier(max_iter=1), random_state=0).fit(*some)
        build = partial(peers.same_network, ours.classifier_.network_)

        def captured(X):
            return scipy_capture(X, ours.size_, 1).astype(np.float32, copy=False)

        def fit(X, y):
            pictures = captured(X)
            return peers.PyTorchClassifier(build, pictures).fit(pictures, y)

        if method == "fit":
            return {"Axonal": lambda: ours.fit(X, y), "SciPy, PyTorch": lambda: fit(X, y)}
        predict = peers.onnx_predictor(ours.classifier_)
        return {"Axonal": lambda: ours.predict(X), "SciPy, ONNX": lambda: predict(captured(X))}

    sizes = {"small": (50, (8, 8)), "usual": (200, (28, 28)), "odd": (131, (61, 53, 3))}
    sweep(f"LetterRecognizer.{method}", rivals, **sizes, one_row=method != "fit")


def numpy_raster(X, _):
    return np.asarray_chkfinite(X).reshape(len(X), -1).copy()


def numpy_blocks(X, _):
    if X.shape[1] % 2 or X.shape[2] % 2:
        X = np.pad(X, [(0, n % 2 * (axis in (1, 2))) for axis, n in enumerate(X.shape)], "edge")
    lines = X[:, ::2] + X[:, 1::2]
    return np.asarray_chkfinite((lines[:, :, ::2] + lines[:, :, 1::2]) / 4)


def numpy_features(X, fitted):
    X = X.reshape(len(X), *fitted.image_shape_)
    (height, width, n_filters), (rows, columns) = fitted.output_shape_, X.shape[1:3]
    padded = np.pad(X, [(0, 0), (1, 1 + -rows % 4), (1, 1 + -columns % 4), (0, 0)])
    filters = np.moveaxis(fitted.filters_, 3, 1).reshape(n_filters, -1).T.astype(X.dtype)
    patches = sliding_window_view(padded, (3, 3), axis=(1, 2)).reshape(-1, len(filters))
    blocks = (patches @ filters).clip(0).reshape(len(X), height, 4, width, 4, -1)
    return blocks.sum(axis=2).sum(axis=3) / 16


TRANSFORMERS = {  # the rival, and the usual number of images
    "RasterScan": (numpy_raster, 3000),
    "BlockScan": (numpy_blocks, 3000),
    "ConvFeatures": (numpy_features, 500),
    "RegionCapture": (lambda X, _: scipy_capture(X), 500),
}


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transform(sweep, name):
    (plain, usual), library = TRANSFORMERS[name], "SciPy" if name == "RegionCapture" else "NumPy"

    def rivals(n, shape, dtype):
        X = blots(n, shape, dtype)[0]
        fitted = getattr(ax.image, name)().fit(X[:20])
        return {"Axonal": lambda: fitted.transform(X), library: lambda: plain(X, fitted)}

    def overlap(ours, theirs):
        return np.mean((ours > 0.5) == (theirs.reshape(ours.shape) > 0.5)) > 0.75

    sizes = {"small": (50, (8, 8)), "usual": (usual, (28, 28)), "odd": (31, (101, 67, 3))}
    sweep(f"{name}.transform", rivals, **sizes, agree=overlap if library == "SciPy" else close)


def numpy_principal_filters(X):
    windows = sliding_window_view(X.reshape(*X.shape[:3], -1), (3, 3), axis=(1, 2))
    if np.prod(windows.shape[:3]) > 50_000:
        rng = np.random.default_rng(0)
        windows = windows[tuple(rng.integers(n, size=50_000) for n in windows.shape[:3])]
    patches = windows.reshape(-1, 9).astype(np.float64)
    patches = (patches - patches.mean(axis=1, keepdims=True)).reshape(-1, 9 * windows.shape[-3])
    return np.linalg.eigh(patches.T @ patches)[1][:, -4:]


def test_learn_filters(sweep):
    """The fits of the other transformers only check their images."""

    def rivals(n, shape, dtype):
        X = blots(n, shape, dtype)[0]
        return {
            "Axonal": lambda: ax.image.ConvFeatures("pca").fit(X),
            "NumPy": lambda: numpy_principal_filters(np.asarray_chkfinite(X)),
        }

    sizes = {"small": (50, (8, 8)), "usual": (1000, (28, 28)), "odd": (31, (101, 67, 3))}
    sweep("ConvFeatures.fit", rivals, **sizes)
