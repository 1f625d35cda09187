"""The same training runs in JAX, PyTorch and NumPy. Signals are standardised by the caller."""

import numpy as np
import pytest
from scipy.linalg import cho_factor, cho_solve

import axonal as ax

RATE, ONLINE_RATE, WINDOW = 0.005, 0.0005, 64


def in_precision(dtype, call):
    """JAX computes in float64 only inside this context."""
    jax = pytest.importorskip("jax")

    def run(*arguments):
        with jax.enable_x64(np.dtype(dtype) == np.float64):
            return call(*arguments)

    return run


def plain_elman(units, batch, **options):
    """Axonal's form of the runs below: one epoch of Adam."""
    plain = {"solver": "adam", "alpha": 0, "washout": 0, "max_iter": 1, "random_state": 0}
    return ax.Elman(units, batch_size=batch, max_gradient_norm=None, **plain, **options)


def elman_weights(n, dtype):
    """The weights that ``plain_elman`` starts from."""
    unmoved = plain_elman(n, 1, learning_rate_init=1e-30, scale=False).fit(np.ones(9), np.ones(9))
    (hidden, out), (bias, out_bias) = unmoved.coefs_, unmoved.intercepts_
    arrays = (x.astype(dtype) for x in (hidden[:n], hidden[n:], bias, out, out_bias))
    return dict(zip(("recurrent", "input", "bias", "out", "out_bias"), arrays, strict=True))


def windows(signal, dtype="f4"):
    """(batch, samples) to (updates, WINDOW, batch, 1)."""
    return np.ascontiguousarray(signal.T.reshape(-1, WINDOW, len(signal), 1), dtype)


def adam(xp, w, g, m, v, t):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - RATE * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t) * m / (xp.sqrt(v) + 1e-8), m, v


def jax_elman(u, y, n, dtype="f4"):
    """Each function here returns a call that trains, and gives its mean squared error."""
    jax = pytest.importorskip("jax")
    jnp = jax.numpy

    def loss(w, h, u, y):
        def cell(h, drive):
            h = jnp.tanh(h @ w["recurrent"] + drive)
            return h, h

        h, states = jax.lax.scan(cell, h, u @ w["input"] + w["bias"])
        return jnp.mean((states @ w["out"] + w["out_bias"] - y) ** 2), h

    def update(carry, window):
        w, m, v, t, h = carry
        (value, h), g = jax.value_and_grad(loss, has_aux=True)(w, h, *window)
        new = {k: adam(jnp, w[k], g[k], m[k], v[k], t) for k in w}
        return (*({k: new[k][i] for k in w} for i in range(3)), t + 1, h), value

    @jax.jit
    def epoch(w, u, y):
        zeros = jax.tree.map(jnp.zeros_like, w)
        start = (w, zeros, zeros, jnp.ones((), dtype), jnp.zeros((u.shape[2], n), dtype))
        carry, losses = jax.lax.scan(update, start, (u, y))
        return carry[0], losses.mean()

    arrays = (elman_weights(n, dtype), windows(u, dtype), windows(y, dtype))
    arrays = in_precision(dtype, jax.device_put)(arrays)
    return in_precision(dtype, lambda: float(jax.block_until_ready(epoch(*arrays))[1]))


def torch_elman(u, y, n):
    torch = pytest.importorskip("torch")
    u, y = torch.from_numpy(windows(u)), torch.from_numpy(windows(y))

    def epoch():
        torch.manual_seed(0)
        rnn, out = torch.nn.RNN(1, n), torch.nn.Linear(n, 1)
        optimiser = torch.optim.Adam([*rnn.parameters(), *out.parameters()], RATE, fused=True)
        h, total = None, 0.0
        for inputs, outputs in zip(u, y, strict=True):
            states, h = rnn(inputs, h)
            loss = torch.nn.functional.mse_loss(out(states), outputs)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            h, total = h.detach(), total + loss.item()
        return total / len(u)

    return epoch


def numpy_elman(u, y, n, dtype="f4"):
    u, y, start = windows(u, dtype), windows(y, dtype), elman_weights(n, dtype)

    def epoch():
        w, total = dict(start), 0.0
        m, v = dict.fromkeys(w, 0.0), dict.fromkeys(w, 0.0)
        h = np.zeros((WINDOW + 1, u.shape[2], n), dtype)
        for t, (inputs, outputs) in enumerate(zip(u, y, strict=True), 1):
            h[0], drive = h[-1], inputs * w["input"] + w["bias"]
            for i in range(WINDOW):
                np.tanh(h[i] @ w["recurrent"] + drive[i], out=h[i + 1])
            error = h[1:] @ w["out"] + w["out_bias"] - outputs
            total += float(np.mean(error**2))
            error /= error.size
            delta, slope, back = error * w["out"].T, 1 - h[1:] ** 2, w["recurrent"].T.copy()
            delta[-1] *= slope[-1]
            for i in range(WINDOW - 2, -1, -1):
                delta[i] = (delta[i] + delta[i + 1] @ back) * slope[i]
            delta, error = delta.reshape(-1, n), error.reshape(-1, 1)
            g = {
                "recurrent": h[:-1].reshape(-1, n).T @ delta,
                "input": inputs.reshape(1, -1) @ delta,
                "bias": delta.sum(axis=0),
                "out": h[1:].reshape(-1, n).T @ error,
                "out_bias": error.sum(axis=0),
            }
            for k in w:
                w[k], m[k], v[k] = adam(np, w[k], g[k], m[k], v[k], t)
        return total / len(u)

    return epoch


def rtrl_step(xp, carry, sample):
    """Williams and Zipser's update of n neurons, of which the first is the linear output."""
    (w, h, p), (u, y) = carry, sample
    n = len(h)
    z = xp.concatenate([h, u[None], xp.ones(1, h.dtype)])
    sums, is_output = w @ z, xp.arange(n) == 0
    h = xp.where(is_output, sums, xp.tanh(sums))
    p = (w[:, :n] @ p.reshape(n, -1)).reshape(p.shape)
    if xp is np:
        p[np.arange(n), np.arange(n)] += z
    else:
        p = p + xp.eye(n, dtype=h.dtype)[:, :, None] * z
    p = p * xp.where(is_output, 1, 1 - h * h)[:, None, None]
    return (w - ONLINE_RATE * (h[0] - y) * p[0], h, p), (h[0] - y) ** 2


def rtrl_start(n, dtype):
    w = 0.5 / np.sqrt(n) * np.random.default_rng(0).standard_normal((n, n + 2))
    w[0] *= 0.2
    return w.astype(dtype), np.zeros(n, dtype), np.zeros((n, n, n + 2), dtype)


def stream(learn, start, resume):
    """With ``resume``, each call goes on from the state that the last one left."""

    def run():
        nonlocal start
        end, error = learn(start)
        start = end if resume else start
        return float(error)

    return run


def jax_rtrl(u, y, n, dtype="f4", resume=False):
    jax = pytest.importorskip("jax")

    @jax.jit
    def learn(start, u, y):
        carry, squares = jax.lax.scan(lambda *x: rtrl_step(jax.numpy, *x), start, (u, y))
        return carry, squares.mean()

    arrays = (rtrl_start(n, dtype), u.astype(dtype), y.astype(dtype))
    start, u, y = in_precision(dtype, jax.device_put)(arrays)
    return in_precision(dtype, stream(lambda start: learn(start, u, y), start, resume))


def numpy_rtrl(u, y, n, dtype="f4", resume=False):
    def learn(carry):
        total = 0.0
        for sample in zip(u.astype(dtype), y.astype(dtype), strict=True):
            carry, square = rtrl_step(np, carry, sample)
            total += square
        return carry, total / len(u)

    return stream(learn, rtrl_start(n, dtype), resume)


def plain_narx(units, lags, n_iterations):
    """Axonal's form of a ``NarxProblem``: one random start, and no weight decay."""
    plain = {"direct_link": False, "alpha": 0, "n_init": 1, "schedule_length": 1, "tol": 0}
    shape = {"input_lags": 2, "output_lags": lags}
    return ax.NARX(units, max_iter=n_iterations, random_state=0, **shape, **plain)


class NarxProblem:
    """Tanh units on two inputs and ``lags`` outputs of the past. Ten and three have 71 weights."""

    def __init__(self, u, y, units, lags):
        self.taps = np.column_stack([u[lags:], u[lags - 1 : -1], np.ones(len(u) - lags)])
        self.start, self.targets = y[lags - 1 :: -1].copy(), y[lags:]
        self.lags, self.n_hidden = lags, (lags + 3) * units
        sizes = np.repeat([0.5 / np.sqrt(lags + 3), 0.03], [self.n_hidden, units + 1])
        self.weights = sizes * np.random.default_rng(0).standard_normal(len(sizes))

    def layers(self, w):
        hidden = w[: self.n_hidden].reshape(self.lags + 3, -1)
        return hidden[: self.lags], hidden[self.lags :], w[self.n_hidden : -1]

    def simulate(self, xp, scan, w):
        """The errors, the fed-back outputs and the hidden units."""
        feedback, forward, readout = self.layers(w)

        def cell(past, drive):
            h = xp.tanh(past @ feedback + drive)
            output = h @ readout + w[-1]
            return xp.concatenate([output[None], past[:-1]]), (output, past, h)

        outputs, pasts, h = scan(cell, self.start, (self.taps @ forward,))
        return outputs - self.targets, pasts, h

    def equations(self, xp, scan, w):
        """J^T J, J^T e and e.e. Only a linear recursion is left inside the loop."""
        errors, pasts, h = self.simulate(xp, scan, w)
        feedback, _, readout = self.layers(w)
        delta = (1 - h * h) * readout
        outer = xp.hstack([pasts, self.taps])[:, :, None] * delta[:, None]
        direct = xp.hstack([outer.reshape(len(h), -1), h, xp.ones((len(h), 1))])

        def carry(past, gains, row):
            row = row + gains @ past
            return xp.concatenate([row[None], past[:-1]]), (row,)

        (jacobian,) = scan(carry, xp.zeros((self.lags, len(w))), (delta @ feedback.T, direct))
        return jacobian.T @ jacobian, errors @ jacobian, errors @ errors

    def train(self, equations, trial, n_iterations):
        w, damping = self.weights, 1.0
        for _ in range(n_iterations):
            gram, slope, squares = equations(w)
            while not (step := trial(w, gram, slope, damping))[1] < squares:
                damping *= 10
            (w, squares), damping = step, damping / 10
        return float(squares) / len(self.targets)


def jax_narx(problem, n_iterations):
    jax = pytest.importorskip("jax")
    jnp = jax.numpy

    def scan(cell, start, rows):
        return jax.lax.scan(lambda carry, row: cell(carry, *row), start, rows)[1]

    @jax.jit
    def trial(w, gram, slope, damping):
        factor = jax.scipy.linalg.cho_factor(gram + damping * jnp.eye(len(w)))
        w = w - jax.scipy.linalg.cho_solve(factor, slope)
        return w, jnp.sum(problem.simulate(jnp, scan, w)[0] ** 2)

    equations = jax.jit(lambda w: problem.equations(jnp, scan, w))
    return in_precision("f8", lambda: problem.train(equations, trial, n_iterations))


def numpy_narx(problem, n_iterations):
    def scan(cell, carry, rows):
        results = []
        for row in zip(*rows, strict=True):
            carry, result = cell(carry, *row)
            results.append(result)
        return [np.array(column) for column in zip(*results, strict=True)]

    def trial(w, gram, slope, damping):
        w = w - cho_solve(cho_factor(gram + damping * np.eye(len(w))), slope)
        return w, np.sum(problem.simulate(np, scan, w)[0] ** 2)

    return lambda: problem.train(lambda w: problem.equations(np, scan, w), trial, n_iterations)


def pyrenn_narx(u, y, n_iterations):
    pyrenn = pytest.importorskip("pyrenn")

    def run():
        np.random.seed(0)
        net = pyrenn.CreateNN([1, 10, 1], dIn=[0, 1], dOut=[1, 2, 3])
        net = pyrenn.train_LM(u, y, net, k_max=n_iterations)
        return net["ErrorHistory"][-1] * net["normY"][0] ** 2 / len(y)

    return run
