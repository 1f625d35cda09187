"""Quality, relative times and memory."""

import subprocess
import sys
import timeit

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import axonal as ax
from bench.competitive.workloads import hide, table
from tests.datasets import german_credit, letters

SEEDS = range(3)
LETTERS_MAP = {"shape": (20, 20), "sigma": (5, 1), "max_iter": 10}


@pytest.mark.parametrize(("algorithm", "offset"), [("batch", 0), ("batch", 1e6), ("online", 0)])
def test_letters(figure, algorithm, offset):
    X = letters() + offset
    maps = [ax.SOM(algorithm=algorithm, random_state=s, **LETTERS_MAP).fit(X) for s in SEEDS]
    errors = np.mean(
        [(som.quantization_error(X), som.topographic_error(X)) for som in maps], axis=0
    )
    figure(f"Letters + {offset:g}, {algorithm} SOM", "QE {:.3f}, TE {:.3f}".format(*errors))


def test_imputation(figure):
    def gain(X):
        ours = ax.SOM(**LETTERS_MAP).fit(X).impute(X)
        means = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
        return 1 - np.linalg.norm(ours - letters()) / np.linalg.norm(means - letters())

    mean = np.mean([gain(hide(letters(), seed=seed)) for seed in SEEDS])
    figure("Letters, 10% hidden: RMSE of impute below that of column means", f"{mean:.1%}")


def test_credit(figure):
    for name, make in {
        "full counterpropagation": lambda s: ax.CounterpropagationClassifier(random_state=s),
        "winner only": lambda s: ax.CounterpropagationClassifier(n_blend=1, random_state=s),
        "logistic regression": lambda _: make_pipeline(StandardScaler(), LogisticRegression()),
    }.items():
        folds = {s: StratifiedKFold(5, shuffle=True, random_state=s) for s in SEEDS}
        X, y = german_credit()
        auc = [cross_val_score(make(s), X, y, cv=folds[s], scoring="roc_auc") for s in SEEDS]
        figure(f"German credit, five-fold AUC, {name}", f"{np.mean(auc):.3f}")


@pytest.mark.parametrize(
    ("side", "n_features"), [(10, 16), (30, 16), (100, 16), (30, 128), (20, 784)]
)
def test_time_beside_the_plain_map(figure, side, n_features):
    X = table(20_000, n_features)

    def seconds(data=X, **options):
        som = ax.SOM((side, side), max_iter=4, **options)
        return min(timeit.repeat(lambda: som.fit(data), number=1, repeat=3))

    plain = seconds()
    times = {
        "hexagonal torus": seconds(topology="hexagonal", toroidal=True),
        "10% gaps": seconds(hide(X)),
        **{metric: seconds(metric=metric) for metric in ("cosine", "manhattan", "chebyshev")},
    }
    if (side, n_features) == (30, 16):
        times["cosine with gaps"] = seconds(hide(X), metric="cosine")
        times |= {f"p={p}": seconds(metric="power", p=p) for p in (3, 2.5, 2.3)}
    ratios = ", ".join(f"{name} {time / plain:.2f}x" for name, time in times.items())
    figure(f"Time beside the plain {side}x{side} map, {n_features} features", ratios)


MEMORY = """
import time, numpy as np, psutil
from axonal import SOM
X = np.random.default_rng(0).standard_normal((1_000_000, 32), np.float32)
before, start = psutil.Process().memory_info().rss, time.perf_counter()
SOM((100, 100), max_iter=1).fit(X).quantization_error(X)
peak = 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(f"{(peak - before) / 1e6:.0f} MB beyond the data, {time.perf_counter() - start:.1f} s")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's count of peak memory")
def test_memory(figure):
    run = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, text=True, check=True)
    figure(
        "A 100x100 map on 1,000,000 x 32: an epoch and the quantisation error", run.stdout.strip()
    )
