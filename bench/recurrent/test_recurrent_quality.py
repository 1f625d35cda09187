"""Accuracy on public benchmarks: medians of five seeds on the test sets.

Settings are either the defaults, or the best of a short list by validation on the training data.
The first 50 samples of a test recording set the state, and are not scored.
"""

import time

import numpy as np
import pytest

import axonal as ax
from tests.datasets import arrays
from tests.recurrent.reference import rmse

SEEDS = range(5)


def free_run_errors(model, u, y):
    return model.simulate(u, y[:50])[50:] - y[50:]


def chosen(candidates, validation_error):
    def error(options):
        try:
            return validation_error(options)
        except ax.DivergenceError:
            return np.inf

    return min(candidates, key=error)


def summary(values, digits=3):
    return f"{np.median(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def timed_fits(make, u, y):
    start = time.process_time()
    models = [make(seed).fit(u, y) for seed in SEEDS]
    return models, f"{(time.process_time() - start) / len(models):.2g} processor seconds a fit"


NARX_SHAPES = [
    {"hidden_layer_sizes": 5},
    {"input_lags": 1, "output_lags": 4},
    {"input_lags": 5, "output_lags": 5},
    {"input_lags": [0, 3, 6], "output_lags": [1, 3, 6, 10]},
]
NARX_TRAINING = [{}, {"alpha": 0.1}, {"washout": 10}, {"init": "random", "alpha": 0.3}]
TANK_CANDIDATES = {
    ax.NARX: [shape | training for shape in NARX_SHAPES for training in NARX_TRAINING],
    ax.Elman: [{"hidden_layer_sizes": n, "alpha": a} for n in (3, 5, 8) for a in ("bayes", 1)],
    ax.RTRN: [{"hidden_layer_sizes": n, "alpha": a} for n in (3, 5, 8) for a in ("bayes", 1)],
}


@pytest.mark.parametrize("tuned", [False, True], ids=["defaults", "tuned"])
@pytest.mark.parametrize("cls", TANK_CANDIDATES, ids=lambda cls: cls.__name__)
def test_cascaded_tanks(figure, cls, tuned):
    data = arrays("cascaded_tanks")
    u, y = data["u_train"], data["y_train"]

    def validation_error(options):
        """Seven stretches are hidden in turn, and simulated."""
        errors = []
        for seed, rows in enumerate(np.array_split(np.arange(50, len(y)), 7)):
            hidden = y.copy()
            hidden[rows] = np.nan
            model = cls(random_state=seed, **options).fit(u, hidden)
            run = slice(rows[0] - 50, rows[-1] + 1)
            errors.extend(free_run_errors(model, u[run], y[run]))
        return np.mean(np.square(errors))

    options = chosen(TANK_CANDIDATES[cls], validation_error) if tuned else {}
    models, cost = timed_fits(lambda seed: cls(random_state=seed, **options), u, y)
    errors = [rmse(free_run_errors(m, data["u_test"], data["y_test"]), 0) for m in models]
    name = f"Cascaded tanks, {cls.__name__}, {'tuned' if tuned else 'defaults'}, RMSE in V"
    figure(name, f"{summary(errors)}; {options}; {cost}")


@pytest.mark.parametrize("tuned", [False, True], ids=["defaults", "tuned"])
def test_silverbox(figure, tuned):
    data = arrays("silverbox")
    u, y = data["u_train"], data["y_train"]

    def validation_error(options):
        """Extrapolation: large outputs are hidden from a short fit, and only larger ones scored."""
        large = np.convolve(abs(y[:8000]) > 0.12, np.ones(10))[:8000] > 0
        model = ax.NARX(random_state=0, n_init=2, **options)
        model.fit(u[:8000], np.where(large, np.nan, y[:8000]))
        return rmse(free_run_errors(model, u[8000:], y[8000:])[abs(y[8050:]) > 0.16], 0)

    shapes = [(4, 3, 3), (8, 3, 3), (4, 5, 3), (8, 5, 3), (6, 4, 4), (10, 4, 5)]
    names = ("hidden_layer_sizes", "input_lags", "output_lags")
    candidates = [dict(zip(names, shape, strict=True)) for shape in shapes]
    options = chosen(candidates, validation_error) if tuned else {}
    models, cost = timed_fits(lambda seed: ax.NARX(random_state=seed, **options), u, y)
    for name, key in {"multisine": "test", "arrow": "test_arrow"}.items():
        test = data[f"u_{key}"], data[f"y_{key}"]
        errors = [1e3 * rmse(free_run_errors(model, *test), 0) for model in models]
        title = f"Silverbox {name}, NARX, {'tuned' if tuned else 'defaults'}, RMSE in mV"
        figure(title, f"{summary(errors)}; {options}; {cost}")


def test_laser(figure):
    series = arrays("santafe_laser")["y"][:2000]
    y = series[:1000]

    def make(candidate, seed):
        cls, options = candidate
        return cls(random_state=seed, **options)

    def validation_error(candidate):
        """Five stretches are left out in turn, and predicted."""
        errors = []
        for seed, first in enumerate(range(0, 1000, 200)):
            parts = [part for part in (y[:first], y[first + 200 :]) if len(part)]
            predicted = make(candidate, seed).fit(None, parts).predict_ahead(None, y)
            errors.extend((predicted - y)[max(first, 20) : first + 200])
        return np.mean(np.square(errors))

    alphas = ("bayes", 0.03, 0.1)
    candidates = [(ax.NARX, {"output_lags": 8, "direct_link": False, "alpha": a}) for a in alphas]
    candidates += [
        (ax.Elman, {"hidden_layer_sizes": n, "alpha": a}) for n in (8, 12) for a in alphas
    ]
    best = chosen(candidates, validation_error)
    models, cost = timed_fits(lambda seed: make(best, seed), None, y)
    test = series[1000:]
    errors = [rmse(m.predict_ahead(None, series)[1000:], test) ** 2 / test.var() for m in models]
    figure("Santa Fe laser, one-step NMSE", f"{summary(errors, 4)}; {make(best, None)}; {cost}")
