"""Saving and loading, beside pickle, which neither flushes nor checks anything."""

import pickle

import numpy as np
import pytest

import axonal as ax

LIBRARIES = {
    "Axonal": (ax.save, ax.load),
    "pickle": (
        lambda model, path: path.write_bytes(pickle.dumps(model)),
        lambda path: pickle.loads(path.read_bytes()),
    ),
}


@pytest.fixture(scope="module")
def model():
    X = np.random.default_rng(0).random((200, 784))
    return ax.MLPClassifier((1024, 1024), max_iter=1).fit(X, np.arange(200) % 10)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("action", ["Save", "Load"])
def test_files(model, action, library, race, tmp_path):
    (save, load), path = LIBRARIES[library], tmp_path / "model"
    save(model, path)
    call = (lambda: save(model, path)) if action == "Save" else (lambda: load(path))
    quality = f"{path.stat().st_size / 1e6:.0f} MB, {'un' * (library == 'pickle')}checked"
    race(f"{action} an MLP 784-1024-1024-10", library, call, lambda _: quality, rounds=7)
