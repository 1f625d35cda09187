"""One epoch of Adam on a ReLU classifier, as each library does it best.

Each function takes float32 rows, labels, the layers' sizes and the batch size, and returns a call
that trains for ``epochs`` from a fresh start and gives a function from rows to predicted classes.
"""

from itertools import pairwise

import numpy as np
import pytest


def glorot(sizes):
    rng = np.random.default_rng(0)
    shapes = [(shape, (6 / (m + n)) ** 0.5) for m, n in pairwise(sizes) for shape in ((m, n), n)]
    return [rng.uniform(-bound, bound, shape).astype(np.float32) for shape, bound in shapes]


def layers(weights, x):
    values = [x]
    for w, b in zip(weights[:-2:2], weights[1::2], strict=False):
        values.append(np.maximum(values[-1] @ w + b, 0))
    return [*values, values[-1] @ weights[-2] + weights[-1]]


def batches(n, batch, seed):
    return np.random.default_rng(seed).permutation(n)[: n // batch * batch].reshape(-1, batch)


def all_batches(n, batch, epochs):
    return np.vstack([batches(n, batch, epoch) for epoch in range(epochs)])


def numpy_adam(X, y, sizes, batch, epochs):
    def train():
        weights = glorot(sizes)
        first, second = ([np.zeros_like(w) for w in weights] for _ in range(2))
        for t, rows in enumerate(all_batches(len(X), batch, epochs), 1):
            *values, z = layers(weights, X[rows])
            delta = np.exp(z - z.max(axis=1, keepdims=True))
            delta /= delta.sum(axis=1, keepdims=True) * batch
            delta[np.arange(batch), y[rows]] -= 1 / batch
            gradients = []
            for i in reversed(range(len(values))):
                gradients = [values[i].T @ delta, delta.sum(axis=0), *gradients]
                if i:
                    delta = delta @ weights[2 * i].T * (values[i] > 0)
            rate = 1e-3 * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t)
            for w, g, m, v in zip(weights, gradients, first, second, strict=True):
                m += 0.1 * (g - m)
                v += 0.001 * (g * g - v)
                w -= rate * m / (np.sqrt(v) + 1e-8)
        return lambda rows: layers(weights, rows)[-1].argmax(axis=1)

    return train


def jax_adam(X, y, sizes, batch, epochs):
    jax = pytest.importorskip("jax")
    jnp = jax.numpy

    def loss(weights, x, labels):
        for w, b in zip(weights[:-2:2], weights[1::2], strict=False):
            x = jax.nn.relu(x @ w + b)
        logs = jax.nn.log_softmax(x @ weights[-2] + weights[-1])
        return -jnp.take_along_axis(logs, labels[:, None], axis=1).mean()

    @jax.jit
    def run_epoch(state, X, y, order):
        def step(state, rows):
            weights, first, second, t = state
            value, gradients = jax.value_and_grad(loss)(weights, X[rows], y[rows])
            first = [m + 0.1 * (g - m) for m, g in zip(first, gradients, strict=True)]
            second = [v + 0.001 * (g * g - v) for v, g in zip(second, gradients, strict=True)]
            rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            moments = zip(weights, first, second, strict=True)
            weights = [w - rate * m / (jnp.sqrt(v) + 1e-8) for w, m, v in moments]
            return (weights, first, second, t + 1), value

        return jax.lax.scan(step, state, order)

    data = jnp.asarray(X), jnp.asarray(y, jnp.int32)

    def train():
        start = glorot(sizes)
        zeros = [np.zeros_like(w) for w in start]
        state = start, zeros, zeros, np.float32(1)
        for epoch in range(epochs):
            state, _ = run_epoch(state, *data, batches(len(X), batch, epoch))
        weights = [np.asarray(w) for w in state[0]]
        return lambda rows: layers(weights, rows)[-1].argmax(axis=1)

    return train


def torch_adam(X, y, sizes, batch, epochs):
    torch = pytest.importorskip("torch")
    inputs, labels = torch.tensor(X), torch.tensor(y, dtype=torch.int64)

    def train():
        weights = [torch.tensor(w, requires_grad=True) for w in glorot(sizes)]
        adam = torch.optim.Adam(weights, fused=True)
        for rows in all_batches(len(X), batch, epochs):
            x = inputs[rows]
            for w, b in zip(weights[:-2:2], weights[1::2], strict=False):
                x = torch.addmm(b, x, w).relu_()
            z = torch.addmm(weights[-1], x, weights[-2])
            adam.zero_grad()
            torch.nn.functional.cross_entropy(z, labels[rows]).backward()
            adam.step()
        return lambda rows: layers([w.detach().numpy() for w in weights], rows)[-1].argmax(axis=1)

    return train
