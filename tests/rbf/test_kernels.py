import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from axonal import _core
from tests.rbf.reference import KERNELS, SCIPY_KERNELS, SPLINES

EXACT = {
    "tension": lambda r: -(mp.log(r / 2) + mp.besselk(0, r) + mp.euler),
    "completely_regularized": lambda r: -(mp.log(r**2 / 4) + mp.e1(r**2 / 4) + mp.euler),
}


@pytest.fixture(scope="module", params=SPLINES)
def spline(request):
    r = np.concatenate(
        [np.geomspace(1e-8, 1e3, 120), np.linspace(1.5, 14, 126), [2 + 1e-9, 4 + 1e-9]]
    )
    with mp.workdps(40):
        return request.param, r, [float(EXACT[request.param](mp.mpf(x))) for x in r]


def test_splines_agree_with_mpmath(spline, target, rng):
    kernel, r, exact = spline
    order = rng.permutation(len(r))  # so that vectors mix near and far lanes
    values = _core.radial_values(kernel, 1, r[None] ** 2)[0]
    assert_allclose(values, exact, rtol=1e-12)
    assert (_core.radial_values(kernel, 1, r[None, order] ** 2)[0] == values[order]).all()
    assert _core.radial_values(kernel, 1, np.zeros((1, 1))) == 0


@pytest.mark.parametrize("kernel", SCIPY_KERNELS)
def test_elementary_kernels(kernel, target):
    r = np.concatenate([[0], np.geomspace(1e-30, 1e30, 300), np.linspace(0.01, 12, 300)])
    expected = KERNELS[kernel](2 * r)
    assert_allclose(
        _core.radial_values(kernel, 2, r[None] ** 2)[0], expected, rtol=1e-12, atol=1e-300
    )


@pytest.mark.parametrize(
    ("n", "n_outputs"),
    [(1, 1), (13, 2), (24, 7), (95, 40), (96, 1), (30, 330), (383, 1), (401, 99)],
)
def test_ridge_solves_systems_of_any_size(n, n_outputs, target, rng):
    activations, targets = rng.normal(size=(n + 70, n)), rng.normal(size=(n + 70, n_outputs))
    A = np.column_stack([activations, np.ones(n + 70)])
    equations = _core.RidgeEquations(A.T @ A, targets.T @ A, np.zeros(n), n)
    inverse = np.linalg.solve(A.T @ A + np.diag([0.5] * n + [0]), A.T)
    weights, bias, _ = equations.solve(0.5)
    assert_allclose(np.column_stack([weights, bias]).T, inverse @ targets, atol=1e-10)
    hat = A @ inverse
    left_out = targets - (targets - hat @ targets) / (1 - hat.diagonal())[:, None]
    actual = equations.predictions(0.5, activations, targets, np.ones(n + 70), True)
    assert_allclose(actual, left_out, atol=1e-9)
