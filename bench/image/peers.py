"""Convolutional classifiers in PyTorch (channels last, fused AdamW), ONNX Runtime and NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_info

import axonal as ax


def usual_network(shape, n_classes):
    """16, 32 and 64 channels, each with batch normalisation, ReLU and then pooling."""
    nn = pytest.importorskip("torch").nn
    layers, (height, width) = [], shape
    for n_in, n_out in ((1, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(n_in, n_out, 3, padding=1, bias=False), nn.BatchNorm2d(n_out)]
        layers += [nn.ReLU(inplace=True), nn.MaxPool2d(2)]
        height, width = height // 2, width // 2
    head = nn.Linear(64 * height * width, 128), nn.BatchNorm1d(128), nn.ReLU(inplace=True)
    return nn.Sequential(*layers, nn.Flatten(), *head, nn.Linear(128, n_classes))


def same_network(graph):
    """An Axonal graph of one chain, layer for layer, so that only the libraries differ."""
    nn = pytest.importorskip("torch").nn
    layers = []
    for before, layer in zip(graph.layers, graph.layers[1:], strict=False):
        size, stride = ([getattr(x, name) for x in layer.window] for name in ("size", "stride"))
        n_in, n_out = (layer.source or before.shape)[-1], layer.shape[-1]
        if layer.kind == "conv":
            layers.append(nn.Conv2d(n_in, n_out, size, stride, [k // 2 for k in size], bias=False))
        elif layer.kind == "max_pool":
            layers.append(nn.MaxPool2d(size, ceil_mode=True))
        elif layer.kind == "dense":
            layers += [nn.Flatten(), nn.Linear(before.width, n_out)]
        elif layer.kind == "dropout":
            layers.append(nn.Dropout(layer.setting))
        elif layer.kind == "batch_norm" and not layer.frozen:
            norm = nn.BatchNorm2d if layer.image else nn.BatchNorm1d
            layers += [norm(n_out), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class PyTorchClassifier:
    """Trains ``build()`` as ``ConvClassifier`` does, on images scaled as those of ``X`` need."""

    def __init__(self, build, X):
        self.torch = torch = pytest.importorskip("torch")
        torch.manual_seed(0)
        self.dtype = torch.float64 if X.dtype == np.float64 else torch.float32
        self.mean, self.factor = float(X[:999].mean()), 1 / float(X[:999].std())
        self.net = build().to(dtype=self.dtype, memory_format=torch.channels_last)
        groups = [
            {"params": [p for p in self.net.parameters() if p.ndim > 1], "weight_decay": 0.1},
            {"params": [p for p in self.net.parameters() if p.ndim == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)

    def logits(self, images):
        images = images.reshape(*images.shape[:3], -1).to(self.dtype)
        return self.net(images.sub(self.mean).mul_(self.factor).permute(0, 3, 1, 2))

    def fit(self, X, y, epochs=1):
        """Goes on from the present weights, for one cycle of the learning rate."""
        torch = self.torch
        images, labels = torch.from_numpy(X), torch.from_numpy(y).long()
        batches = [rows for _ in range(epochs) for rows in torch.randperm(len(X)).split(64)]
        rates = 6e-3 * np.interp(np.linspace(0, 1, len(batches)), (0, 0.1, 1), (0.2, 1, 0.02))
        self.net.train(len(X) > 1)  # one row has no variance to normalise by
        for rows, rate in zip(batches, rates.tolist(), strict=True):
            for group in self.optimizer.param_groups:
                group["lr"] = rate
            self.optimizer.zero_grad()
            torch.nn.functional.cross_entropy(self.logits(images[rows]), labels[rows]).backward()
            self.optimizer.step()
        self.net.eval()
        return self

    def predict(self, X):
        with self.torch.inference_mode():
            blocks = self.torch.from_numpy(X).split(256)
            return self.torch.cat([self.logits(x).argmax(1) for x in blocks]).numpy()


def onnx_predictor(model):
    """The same weights under ONNX Runtime, which has no convolution in float64."""
    runtime = pytest.importorskip("onnxruntime")
    options = runtime.SessionOptions()
    pools = [x["num_threads"] for x in threadpool_info() if x["user_api"] == "openmp"]
    options.intra_op_num_threads = max(pools, default=1)
    graph = ax.to_onnx(model, compute_dtype=np.float32).SerializeToString()
    session = runtime.InferenceSession(graph, options)
    (source,), names = session.get_inputs(), [session.get_outputs()[0].name]

    def predict(X):
        X = X.reshape(len(X), *source.shape[1:])
        blocks = (X[i : i + 128] for i in range(0, len(X), 128))  # which stay in cache
        return np.concatenate([session.run(names, {source.name: x})[0] for x in blocks])

    return predict


def windows(images, spans, shape, fill=0):
    """(n, height, width, channels, rows, columns): ``shape[:2]`` windows on each image."""
    pads = [
        (x.padding, max((count - 1) * x.stride + x.size - x.padding - length, 0))
        for x, count, length in zip(spans, shape, images.shape[1:], strict=False)
    ]
    if np.any(pads):
        images = np.pad(images, [(0, 0), *pads, (0, 0)], constant_values=fill)
    down, across = spans
    every = sliding_window_view(images, (down.size, across.size), axis=(1, 2))
    return every[:, :: down.stride, :: across.stride]


def numpy_predictor(model, dtype):
    """The same weights, with each convolution as one matrix product."""
    graph = model.network_
    arrays = graph.unpack(model.parameters_.astype(dtype))

    def run(layer, x, weights=None, bias=None, gain=None, mean=None, variance=None):
        x = x.reshape(len(x), *layer.source) if layer.source else x
        if layer.kind == "conv":
            patches = np.moveaxis(windows(x, layer.window, layer.shape), 3, -1)
            return patches.reshape(*patches.shape[:3], -1) @ weights.reshape(-1, len(bias)) + bias
        if layer.kind == "max_pool":
            return windows(x, layer.window, layer.shape, -np.inf).max(axis=(4, 5))
        if layer.kind == "dense":
            return x.reshape(len(x), -1) @ weights + bias
        slope = gain / np.sqrt(variance + layer.setting)
        x = x.reshape(len(x), *layer.shape) * slope + (bias - mean * slope)
        return x if layer.is_linear else np.maximum(x, 0, out=x)

    def predict(x):
        for layer in graph.layers[1:]:
            x = run(layer, x, **arrays.get(layer.name, {}))
        return model.classes_[x.argmax(axis=1)]

    return predict
