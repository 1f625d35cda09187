"""LetterRecognizer on pages of held-out letters, and with other classifiers behind it."""

import io
import time
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

import axonal as ax
from bench.image.handwriting import SETS, handwriting
from tests.image import pages


@cache
def reader(name):
    X, y, _, _, classes = handwriting(name)
    return ax.LetterRecognizer(random_state=0).fit(X, classes[y])


def lone_letters(model, X, labels):
    """Each is cropped to its ink, and enlarged."""
    step = len(X) // 400
    crops = [x[ndimage.find_objects(np.uint8(x > 60))[0]] for x in X[::step]]
    texts = [model.read(255 - x.repeat(3, 0).repeat(3, 1)) for x in crops]
    return f"{np.mean(texts == labels[::step]):.1%}"


@pytest.mark.parametrize("name", SETS)
def test_pages(figure, name):
    _, _, X, y, classes = handwriting(name)
    rng, model = np.random.default_rng(0), reader(name)
    figure(f"{name}, isolated letters", f"{model.score(X, classes[y]):.2%}")
    figure(f"{name}, one letter with no margin, by read", lone_letters(model, X, classes[y]))
    for style, options in {
        "spaced letters": {},
        "close letters and lines": {"gap": (0.08, 0.2), "leading": 1.3},
        "small letters": {"height": 28},
    }.items():
        sheets = [pages.sample_page(X, classes[y], rng, 20, 8, **options) for _ in range(4)]
        scores = [
            pages.character_accuracy(model.read(pages.photograph(x, rng)), t) for x, t in sheets
        ]
        figure(f"{name}, pages of {style}", f"{np.mean(scores):.2%}")


def test_a4(race):
    _, _, X, y, classes = handwriting("ocr_letters")
    rng, model = np.random.default_rng(0), reader("ocr_letters")
    ink, text = pages.sample_page(X, classes[y], rng, 38, 7, height=48, shape=(3508, 2480))
    jpeg = pages.photograph(ink, rng).read()
    race(
        "LetterRecognizer.read, A4 JPEG at 300 dpi",
        "Axonal",
        lambda: model.read(io.BytesIO(jpeg)),
        lambda read: f"{pages.character_accuracy(read, text):.1%}",
    )


CLASSIFIERS = {
    "MLP": lambda: ax.MLPClassifier(
        (512,), max_iter=15, learning_rate="one_cycle", learning_rate_init=6e-3
    ),
    "RBF": lambda: ax.RBFClassifier(n_centers=2000),
    "counterpropagation": lambda: ax.CounterpropagationClassifier(2000),
    "CNN": lambda: None,
}


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classifiers(figure, kind):
    X, y, X_test, y_test, _ = handwriting("ocr_letters")
    model = ax.LetterRecognizer(CLASSIFIERS[kind](), random_state=0)
    start = time.perf_counter()
    model.fit(X, y)
    middle = time.perf_counter()
    score = model.score(X_test, y_test)
    times = f"fit {middle - start:.1f} s, predict {1e3 * (time.perf_counter() - middle):.0f} ms"
    figure(f"ocr_letters, {kind}", f"{score:.1%}, {times}")
