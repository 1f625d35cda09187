"""Each variant with its defaults. With AXONAL_GALLERY naming a folder, its pictures go there."""

import os
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot as plt
from PIL import Image
from scipy import ndimage

import axonal as ax
from bench.gan import image_peers
from bench.gan.judge import Judge
from tests import datasets
from tests.gan import shapes

N_SAMPLES = 5000


def fit(name, *data):
    """The fitted model, and in words the processor time that it took."""
    start = time.process_time()
    model = getattr(ax.gan, name)(random_state=0).fit(*data)
    return model, f"{time.process_time() - start:.0f} s"


@cache
def on_digits(name):
    X, y = (datasets.arrays("mnist")[key] for key in ("X_train", "y_train"))
    return fit(name, np.pad(X, [(0, 0), (2, 2), (2, 2)]) if name == "ProgressiveGAN" else X, y)


def exhibit(name, axes):
    """Saves a grid of images pixel for pixel, and any other plot as it is drawn."""
    if folder := os.environ.get("AXONAL_GALLERY"):
        path = Path(folder) / f"gan_{name}.png"
        if axes.images:
            sheet = np.round(15 * np.asarray(axes.images[0].get_array())).astype(np.uint8) * 17
            Image.fromarray(sheet).save(path, optimize=True)
        else:
            axes.figure.savefig(path, dpi=70)
            Image.open(path).convert("RGB").quantize(32).save(path, optimize=True)
    plt.close(axes.figure)


@pytest.fixture(scope="module")
def judge():
    return Judge()


def test_the_judge(judge, figure):
    real = judge(datasets.arrays("mnist")["X_train"][:N_SAMPLES])
    figure("GAN judge", f"accuracy {judge.accuracy:.2%}; training digits: {real}")
    assert judge.accuracy >= 0.98


def test_the_plane(figure):
    _, panels = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
    model, seconds = fit("GAN", shapes.sine(10_000))
    close, emptiest = shapes.on_the_sine(samples := model.sample(10_000))
    figure("GAN, sine", f"{close:.1%} within 0.1, emptiest bin {emptiest:.1%}, {seconds}")
    panels[0].scatter(*samples[:2000].T, s=2)
    passed = [close >= 0.95 and emptiest >= 0.02]
    for axes, centres, (fewest, least) in zip(
        panels[1:], (shapes.RING, shapes.GRID), ((8, 0.85), (24, 0.75)), strict=True
    ):
        model, seconds = fit("WGANGP", shapes.mixture(centres, 10_000))
        modes, close = shapes.on_the_modes(samples := model.sample(10_000), centres)
        figure(f"WGANGP, {len(centres)} modes", f"{modes} found, {close:.1%} near one, {seconds}")
        axes.scatter(*samples[:2000].T, s=2)
        passed.append(modes >= fewest and close >= least)
    exhibit("plane", panels[0])
    assert all(passed)


@pytest.mark.parametrize(
    "name", ["GAN", "DCGAN", "ImprovedDCGAN", "WGAN", "WGANGP", "BEGAN", "ProgressiveGAN"]
)
def test_digits(name, judge, figure):
    model, seconds = on_digits(name)
    samples = model.sample(N_SAMPLES)
    verdict = judge(samples[:, 2:-2, 2:-2] if name == "ProgressiveGAN" else samples)
    figure(f"{name}, MNIST", f"{verdict}, {seconds}")
    shown = samples[:60]
    if name == "ProgressiveGAN":
        stages = [model.sample(20, size) for size in model.resolutions_[:-1]]
        shown = np.vstack([np.kron(x, np.ones((32 // len(x[0]),) * 2)) for x in [*stages, shown]])
    exhibit(name.lower(), ax.plot.sample_grid(shown, 20))
    if name == "WGANGP":
        exhibit("walk", ax.plot.latent_walk(model, 3, 20))
        exhibit("losses", ax.plot.learning_curve(model))
    assert verdict.rarest >= 0.03
    assert verdict.confident > 0.6


def test_dcgan_beside_pytorch(judge, figure):
    """The distance varies much with the seed, so there are three, each of 1,500 updates."""
    X, ours, theirs, epochs = datasets.arrays("mnist")["X_train"], [], [], 15
    for seed in range(3):
        model = ax.gan.DCGAN(max_iter=epochs, random_state=seed).fit(X)
        job = X / np.float32(127.5) - 1, 16, 128, 64, epochs * model.steps_per_epoch
        sample = image_peers.torch_images(*job, seed=seed)()
        theirs.append(judge(127.5 * (sample(N_SAMPLES) + 1)))
        ours.append(judge(model.sample(N_SAMPLES)))
        figure(f"DCGAN, seed {seed}", f"{ours[-1]}; PyTorch's: {theirs[-1]}")
    assert sum(x.distance for x in ours) <= 1.2 * sum(x.distance for x in theirs)


def test_conditional(judge, figure):
    model, seconds = on_digits("ConditionalGAN")
    wanted = np.arange(N_SAMPLES) // 2 % 10
    samples = model.sample(N_SAMPLES, y=wanted)
    right = np.mean(judge.read(samples) == wanted)
    figure("ConditionalGAN, MNIST", f"{right:.1%} as requested, {judge(samples)}, {seconds}")
    exhibit("conditionalgan", ax.plot.sample_grid(samples[:60], 20))
    assert right >= 0.9


def slant_and_width(images):
    """The ink's sideways shift for each pixel of height, and its deviation about that line."""
    ink = images / images.sum(axis=(1, 2), keepdims=True)
    y, x = (v - (ink * v).sum(axis=(1, 2), keepdims=True) for v in np.indices((28, 28)))
    xx, xy, yy = ((ink * v).sum(axis=(1, 2)) for v in (x * x, x * y, y * y))
    return np.stack([-xy / yy, np.sqrt(xx - xy**2 / yy)])


def purity(categories, digits):
    return sum(np.bincount(digits[categories == k]).max() for k in set(categories)) / len(digits)


def test_info(judge, figure):
    (model, seconds), data = on_digits("InfoGAN"), datasets.arrays("mnist")
    categories = np.arange(N_SAMPLES) % 10
    samples = model.sample(N_SAMPLES, categories)
    made = purity(categories, judge.read(samples))
    read = purity(model.encode(data["X_test"]).category, data["y_test"])
    figure(
        "InfoGAN, MNIST",
        f"purity {made:.1%} in samples and {read:.1%} in test digits, {judge(samples)}, {seconds}",
    )
    spread, effects = slant_and_width(data["X_test"]).std(axis=1), []
    for code in ([1, np.nan], [np.nan, 1]):
        low, high = (
            slant_and_width(model.sample(1000, None, np.multiply(code, x))) for x in (-1, 1)
        )
        effects.append(abs((high - low).mean(axis=1)) / spread)
    words = "; ".join(f"slant {slant:.1f}, width {width:.1f}" for slant, width in effects)
    figure("InfoGAN, each code from -1 to 1, in deviations of real digits", words)
    rows = [
        np.stack([model.sample(10, range(10), x * code) for code in np.eye(2)])
        for x in np.linspace(-1.5, 1.5, 5)
    ]
    exhibit("infogan", ax.plot.sample_grid(np.reshape(rows, (-1, 28, 28)), 20))
    assert made >= 0.6
    assert np.max(effects) > 1


def thickened(images):
    return ndimage.grey_dilation(images, size=(1, 3, 3))


def test_cycle(judge, figure):
    data = datasets.arrays("mnist")
    model, seconds = fit("CycleGAN", data["X_train"][:30_000], thickened(data["X_train"][30_000:]))
    thin, thick, digits = data["X_test"], thickened(data["X_test"]), data["y_test"]
    results = {"thickens": model.transform(thin), "thins": model.inverse_transform(thick)}
    shares = []
    for (verb, made), start, goal in zip(
        results.items(), (thin, thick), (thick, thin), strict=True
    ):
        ink, before, wanted = (x.mean(axis=(1, 2)) for x in (made, start, goal))
        changed, kept = abs(ink - wanted) < abs(ink - before), judge.read(made) == digits
        shares.append(np.mean(changed & kept))
        figure(
            f"CycleGAN {verb}",
            f"ink nearer the goal in {changed.mean():.1%}, digit kept in {kept.mean():.1%}, "
            f"both in {shares[-1]:.1%}, {seconds}",
        )
    source = on_digits("DCGAN")[0].sample(20)  # the gallery shows no real data
    there = model.transform(source)
    exhibit("cyclegan", ax.plot.sample_grid([*source, *there, *model.inverse_transform(there)], 20))
    assert min(shares) >= 0.9


def test_restore(judge, figure):
    model, data = on_digits("DCGAN")[0], datasets.arrays("mnist")
    X, digits = data["X_test"][:1000], data["y_test"][:1000]
    corners = np.random.default_rng(0).integers(0, 15, (2, len(X), 1))
    down, across = (corners <= np.arange(28)) & (np.arange(28) < corners + 14)
    hidden = down[:, :, None] & across[:, None]  # a square of 14 x 14, anywhere
    fillings = {
        "restore": model.restore(X, hidden),
        "mean filling": np.where(hidden, data["X_train"].mean(axis=0), X),
    }
    errors = {name: np.sqrt(np.square(x - X)[hidden].mean()) for name, x in fillings.items()}
    for name, filled in fillings.items():
        right = np.mean(judge.read(filled) == digits)
        figure(f"A quarter hidden, {name}", f"RMS error {errors[name]:.1f}, {right:.1%} read right")
    whole = on_digits("ConditionalGAN")[0].sample(20, y=np.arange(20) // 2)
    shown = [*whole, *np.where(hidden[:20], 128, whole), *model.restore(whole, hidden[:20])]
    exhibit("restore", ax.plot.sample_grid(shown, 20))
    assert errors["restore"] < errors["mean filling"]
