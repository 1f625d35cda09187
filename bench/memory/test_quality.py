"""Figures other than times: means of three seeds."""

import subprocess
import sys

import numpy as np

import axonal as ax
from tests.memory.reference import damaged, letters, random_signs


def seeded():
    return map(np.random.default_rng, range(3))


def test_letters(figure):
    X = letters()
    wanted = np.repeat(X, 100, axis=0)
    for rule in ("projection", "storkey", "hebb"):
        net = ax.Hopfield(rule).fit(X)
        exact = [(net.recall(damaged(rng, wanted, 0.1)) == wanted).all(axis=1) for rng in seeded()]
        figure(f"Hopfield {rule}, 26 letters, 10% flipped, exact recall", f"{np.mean(exact):.2%}")


def test_letters_and_codes(figure):
    A = letters()
    for variant in ("synchronous", "continuous", "adaptive", "competitive"):
        scores = []
        for rng in seeded():
            B = random_signs(rng, 26, 32)
            bam = ax.BAM(variant).fit(A, B)
            right = bam.score(damaged(rng, np.repeat(A, 100, 0), 0.1), np.repeat(B, 100, 0))
            scores.append((right, (np.sign(bam.recall(b=B)) == A).all(axis=1).mean()))
        codes, images = np.mean(scores, axis=0)
        description = f"BAM {variant}, 26 letters with 32-bit codes"
        figure(description, f"{codes:.2%} of codes at 10% flipped, {images:.0%} of images")


def test_capacity(figure):
    for load in (0.1, 0.138, 0.16, 0.2):
        overlaps = []
        for rng in seeded():
            X = random_signs(rng, round(1000 * load), 1000)
            overlaps.append((ax.Hopfield("hebb", max_sweeps=1000).fit(X).recall(X) * X).mean())
        figure(f"Hebb, 1,000 neurons, load {load}, final overlap", f"{np.mean(overlaps):.3f}")


MEASURE = """
import psutil, numpy as np
from axonal import Hopfield
X = np.random.default_rng(0).integers(2, size=(200, 100_000), dtype=bool)
before = psutil.Process().memory_info().rss
assert (Hopfield("hebb").fit(X).recall(X[:9] ^ (np.arange(100_000) < 15_000)) == X[:9]).all()
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(int(peak.split()[1]) * 1024 - before)
"""


def test_memory(figure):
    added = int(subprocess.check_output([sys.executable, "-c", MEASURE]))
    figure("Hebb, 100,000 neurons, 200 patterns, peak memory added", f"{added / 1e6:.0f} MB")
