"""The two sets of real letters."""

from tests import datasets

SETS = {"ocr_letters": "Latin", "cyrillic_mnist": "Cyrillic"}


def handwriting(name):
    """Training images and labels, test images and labels, and the labels' names."""
    data = datasets.arrays(name)
    if "fold" not in data:
        return tuple(data[key] for key in ("X_train", "y_train", "X_test", "y_test", "classes"))
    X, y, held = data["X"], data["y"], data["fold"] == 0
    return X[~held], y[~held], X[held], y[held], data["classes"]
