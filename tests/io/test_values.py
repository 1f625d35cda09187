"""Whatever a user may put in a model survives a file, or is refused or reported by name."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import axonal as ax
from axonal import nn
from tests.contract.case import blobs, surface
from tests.io.compare import GRID, SCALERS, VALUES, assert_same, reloaded

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def through_a_file(value, folder):
    model = ax.SOM()
    model.value_ = value
    ax.save(model, folder / "model")
    return ax.load(folder / "model").value_


@pytest.mark.parametrize("value", VALUES)
def test_values(value, tmp_path):
    assert_same(through_a_file(value, tmp_path), value)


PLAIN = st.recursive(
    st.none()
    | st.integers()
    | st.floats()
    | st.text()
    | arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.text(), inner),
)


@given(value=PLAIN)
def test_any_plain_data(tmp_path_factory, value):
    assert_same(through_a_file(value, tmp_path_factory.getbasetemp()), value)


def test_an_array_keeps_its_sharing_and_its_protection(tmp_path):
    first, second, fixed = through_a_file([GRID, GRID, np.broadcast_to(1.0, (2, 2))], tmp_path)
    assert first is second
    assert first.flags.writeable
    assert not fixed.flags.writeable


@pytest.mark.parametrize("kind", [str, object, bool, np.int8, "category"])
def test_labels(kind, tmp_path):
    X, y = blobs(60)
    y = np.array(["né", "猫", ""])[y] if kind in (str, object, "category") else y
    y = pd.Series(y, dtype=kind) if kind == "category" else y.astype(kind)
    model = ax.MLPClassifier(4, max_iter=3, class_weight={y[0]: 2.0}).fit(X, y)
    assert_array_equal(reloaded(model, tmp_path).predict(X), model.predict(X), strict=True)


def test_weights_edited_in_place_are_saved(tmp_path):
    X, y = surface(60)
    model = ax.MLPRegressor(hidden_layer_sizes=4, max_iter=3, random_state=0).fit(X, y)
    before, coefs = model.predict(X), model.coefs_
    coefs[1] *= 2
    loaded = reloaded(model, tmp_path)
    assert model.coefs_ is coefs
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert not np.allclose(loaded.predict(X), before)


def two_layers(n_features, n_outputs):
    return nn.Graph(nn.dense(nn.dense(nn.inputs(n_features), 3, "tanh"), n_outputs))


def test_functions_are_reported_and_not_needed_to_predict(tmp_path):
    X, y = surface(60)
    model = ax.NetworkRegressor(two_layers, callbacks=[lambda _: None], max_iter=2).fit(X, y)
    with pytest.warns(ax.NotSavedWarning, match=r"callbacks\.0 .*lambda.*network \(two_layers\)"):
        ax.save(model, tmp_path / "model")
    loaded = ax.load(tmp_path / "model")
    with pytest.raises(ValueError, match="function two_layers"):
        loaded.partial_fit(X, y)
    with pytest.raises(ValueError, match=r"function .*lambda"):
        loaded.set_params(network=two_layers).partial_fit(X, y)
    assert_array_equal(loaded.predict(X), model.predict(X))
    ax.save(clone(loaded).set_params(network=None), tmp_path / "model")  # nothing more is lost


def test_notes_and_settings_are_kept_or_reported(tmp_path):
    X = blobs(60)[0]
    model = ax.SOM((2, 2), feature_weights=pd.Series(np.ones(7))).set_output(transform="pandas")
    model.fit(X).note, model.handle = "first try", object()
    with pytest.warns(ax.NotSavedWarning, match="attribute handle.*Series feature_weights"):
        ax.save(model, tmp_path / "model")
    loaded = ax.load(tmp_path / "model")
    assert loaded.note == "first try"
    assert loaded.transform(X).equals(model.transform(X))


def test_a_pipeline(tmp_path):
    X, y = blobs(60)
    model = make_pipeline(ax.SOM((2, 3)), "passthrough", ax.PNN()).fit(X, y)
    assert_same(reloaded(model, tmp_path), model)


@pytest.mark.parametrize("scaler", SCALERS, ids=repr)
def test_a_pipeline_with_a_scaler(scaler, tmp_path):
    X = pd.DataFrame(blobs(60)[0]).add_prefix("x")
    model = make_pipeline(clone(scaler), ax.SOM((2, 3))).set_output(transform="pandas").fit(X)
    loaded = reloaded(model, tmp_path)
    assert_same(loaded, model)
    assert loaded.transform(X).equals(model.transform(X))


def test_a_scaler_of_another_width_is_refused(tmp_path):
    scaler = clone(SCALERS[0]).fit(blobs(60)[0])
    scaler.scale_ = scaler.scale_[:1]  # it would broadcast
    with pytest.raises(ValueError, match="scale_ has the shape"):
        ax.save(scaler, tmp_path / "model")


def test_a_pipeline_loses_its_cache(tmp_path):
    with pytest.warns(ax.NotSavedWarning, match="memory") as caught:
        ax.save(make_pipeline(ax.PNN(), memory=str(tmp_path)), tmp_path / "model")
    assert caught[0].filename == __file__
    assert ax.load(tmp_path / "model").memory is None


def test_a_search_names_what_to_keep(tmp_path):
    search = GridSearchCV(ax.PNN(), {}, cv=2).fit(*blobs(60))
    with pytest.raises(TypeError, match="best_estimator_"):
        ax.save(search, tmp_path / "model")
    with pytest.raises(NotImplementedError, match="best_estimator_"):
        ax.to_onnx(search)


class Mine(ax.SOM):
    pass


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Mine(), "the model, which is a .*Mine"),
        (make_pipeline(PCA(), ax.PNN()), r"steps\.0\.1, which is a .*PCA.*StandardScaler.*joblib"),
        (ax.SOM(init={1, 2}), "init, which is a set"),
        (ax.SOM(init=np.ma.masked_equal([1, 2], 2)), "init, which is a .*MaskedArray"),
        (ax.SOM(random_state=np.random.RandomState(np.random.PCG64())), "random_state.*MT19937"),
        ("model.safetensors", "a model and then a path"),
    ],
)
def test_refusals(model, words, tmp_path):
    with pytest.raises(TypeError, match=words):
        ax.save(model, tmp_path / "model")
    assert not any(tmp_path.iterdir())
