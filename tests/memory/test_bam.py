import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import axonal as ax
from tests.memory import reference
from tests.memory.reference import correlated, damaged, hollow, random_signs

overloaded = pytest.mark.filterwarnings("ignore::axonal.CapacityWarning")
each_variant = pytest.mark.parametrize(
    "variant", ["synchronous", "continuous", "adaptive", "competitive"]
)
each_rule = pytest.mark.parametrize("rule", ["projection", "hebb"])

# (pairs, neurons of a, neurons of b)
SHAPES = [(1, 1, 1), (3, 70, 5), (6, 130, 200), (20, 64, 33), (40, 10, 25)]


def matrices(rule, A, B):
    if rule == "hebb":
        return A.T @ B, B.T @ A
    return np.linalg.pinv(A, rcond=1e-10) @ B, np.linalg.pinv(B, rcond=1e-10) @ A


def test_the_worked_example():
    A, B = np.eye(3, dtype=int), np.eye(3, dtype=int)[::-1]
    bam = ax.BAM(rule="hebb").fit(A, B)
    assert_array_equal(bam.weights_, [[-1, -1, 3], [-1, 3, -1], [3, -1, -1]])
    assert_array_equal(bam.recall(a=A), B, strict=True)
    assert_array_equal(bam.recall(b=B), A, strict=True)
    assert bam.energy(A[0], B[0]) == -11


@overloaded
@each_rule
@pytest.mark.parametrize("shape", SHAPES)
def test_synchronous_recall_matches_the_textbook(rule, shape, target, rng):
    A, B = (random_signs(rng, shape[0], n) for n in shape[1:])
    a, b = (random_signs(rng, 8, n) for n in shape[1:])
    bam, (forward, backward) = ax.BAM("synchronous", rule).fit(A, B), matrices(rule, A, B)
    assert_allclose(bam.weights_, forward, atol=1e-9)
    assert_allclose(bam.backward_weights_, backward, atol=1e-9)
    assert_allclose(bam.energy(a, b), -((a @ (forward + backward.T)) * b).sum(1) / 2, atol=1e-9)
    for trace, expected in [
        (bam.trace(a=a), reference.resonate(forward, backward, a)),
        (bam.trace(b=b), reference.resonate(backward, forward, b)[::-1]),
    ]:
        assert (trace.converged | trace.cycling).all()
        assert_array_equal(trace.a[trace.converged], expected[0][trace.converged])
        assert_array_equal(trace.b[trace.converged], expected[1][trace.converged])


@overloaded
def test_cycles_of_two_matrices_are_detected(rng):
    A, B, cues = random_signs(rng, 40, 30), random_signs(rng, 40, 30), random_signs(rng, 300, 30)
    trace = ax.BAM("synchronous", max_sweeps=10**6).fit(A, B).trace(a=cues)
    moves_on = (reference.resonate(*matrices("projection", A, B), trace.a, 1)[0] != trace.a).any(1)
    assert trace.cycling.any()
    assert_array_equal(trace.cycling, moves_on)
    assert_array_equal(trace.converged, ~moves_on)


@given(seed=st.integers(0, 2**32), n=st.integers(2, 150))
def test_a_square_symmetric_bam_agrees_with_hopfield(seed, n):
    """Its two layers hold the Hopfield net's even and odd synchronous steps."""
    rng = np.random.default_rng(seed)
    half = rng.normal(size=(n, n))
    W, probes = hollow(half + half.T), random_signs(rng, 5, n)
    both = ax.BAM(weights=W, max_sweeps=1000).fit().trace(a=probes)
    net = ax.Hopfield(weights=W, update="sync", max_sweeps=2000).fit()
    single = net.trace(probes)
    assert ((single.states == both.a).all(1) | (single.states == both.b).all(1)).all()
    assert_array_equal(single.converged, (both.a == both.b).all(axis=1))
    assert_allclose(ax.BAM(weights=W).fit().energy(probes, probes), 2 * net.energy(probes))


@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(1, 30), st.integers(1, 140), st.integers(1, 140)),
    variant=st.sampled_from(["synchronous", "continuous", "adaptive"]),
)
@overloaded
def test_with_one_matrix_the_energy_never_rises(seed, shape, variant):
    rng = np.random.default_rng(seed)
    A, B = (random_signs(rng, shape[0], n) for n in shape[1:])
    bam = ax.BAM(variant, "hebb", gain=0.1).fit(A, B)
    trace = bam.trace(b=random_signs(rng, 4, shape[2]))
    assert not trace.cycling.any()
    assert (np.diff(trace.energy_path) <= 1e-6 * abs(trace.energy_path).max()).all()
    assert_allclose(trace.energy_path[:, -1], bam.energy(trace.a, trace.b), rtol=1e-5, atol=1e-5)


@overloaded
@each_rule
@pytest.mark.parametrize("shape", SHAPES)
def test_continuous_recall_matches_the_textbook(rule, shape, target, rng):
    A, B = (random_signs(rng, shape[0], n) for n in shape[1:])
    gain = 1.0 if rule == "projection" else 0.02
    cues, (forward, backward) = rng.normal(size=(5, shape[1])), matrices(rule, A, B)
    trace = ax.BAM("continuous", rule, gain=gain, max_sweeps=2, tol=0).fit(A, B).trace(a=cues)
    a = np.tanh(gain * cues)
    for _ in range(2):
        b = np.tanh(gain * a @ forward)
        a = np.tanh(gain * b @ backward)
    assert_allclose(trace.a, a, atol=1e-4)
    assert_allclose(trace.b, b, atol=1e-4)


@each_variant
def test_correlated_pairs_are_stored_by_default(variant, rng):
    A, B = correlated(rng, 12, 300), correlated(rng, 12, 90)
    images, codes = np.where(A > 0, 255, 0).astype(np.uint8).reshape(12, 20, 15), B > 0
    bam = ax.BAM(variant).fit(images, codes)
    noisy = np.where(damaged(rng, A, 0.05) > 0, 255.0, 0).reshape(images.shape)
    noisy[::2, :3] = np.nan
    assert_allclose(bam.recall(a=noisy), codes, atol=1e-3)
    assert_allclose(bam.recall(b=codes), images, atol=0.1)
    assert bam.recall(b=codes[3]).shape == (20, 15)
    assert bam.score(noisy, codes) == 1
    assert bam.score(noisy, np.roll(codes, 1, axis=0)) == 0
    assert_allclose(bam.trace(b=codes).a, images, atol=0.1)


def test_more_pairs_than_a_code_has_bits_are_stored_by_default(rng):
    A, B = correlated(rng, 26, 300), np.unpackbits(np.arange(65, 91, dtype=np.uint8)[:, None], 1)
    bam = ax.BAM().fit(A[:3], B[:3])
    assert bam.variant_ == "synchronous"
    assert bam.partial_fit(A[3:], B[3:]).variant_ == "competitive"
    assert_array_equal(bam.recall(a=damaged(rng, A, 0.1)), B)
    assert_array_equal(bam.recall(b=B), A)
    with pytest.warns(ax.CapacityWarning, match="linearly independent"):
        ax.BAM("synchronous").fit(A, B)


@overloaded
def test_unstable_pairs_are_those_that_one_pass_changes(rng):
    A, B = random_signs(rng, 15, 90), random_signs(rng, 15, 70)
    forward, backward = matrices("hebb", A, B)
    changed = ((A @ forward > 0) != (B > 0)).any(1) | ((B @ backward > 0) != (A > 0)).any(1)
    assert 0 < changed.sum() < 15
    assert_array_equal(ax.BAM(rule="hebb").fit(A, B).unstable_, np.flatnonzero(changed))


def test_koskos_rule_warns_of_correlated_pairs(rng):
    with pytest.warns(ax.CapacityWarning, match="12 of the 12 pairs.*projection"):
        ax.BAM(rule="hebb").fit(correlated(rng, 12, 300), correlated(rng, 12, 90))


def test_known_cells_of_a_cue_stay(rng):
    A, B = random_signs(rng, 4, 200), random_signs(rng, 4, 80)
    wanted = A * np.where(np.arange(200) < 3, -1, 1)
    trace = ax.BAM().fit(A, B).trace(a=np.where(np.arange(200) < 100, wanted, np.nan))
    assert_array_equal(trace.a, wanted)
    assert_array_equal(trace.b, B)


def test_letters_and_codes(rng):
    A, B = reference.letters(), random_signs(rng, 26, 32)
    bam = ax.BAM().fit(A, B)
    assert bam.score(damaged(rng, np.repeat(A, 40, axis=0), 0.1), np.repeat(B, 40, axis=0)) >= 0.99
    assert_array_equal(bam.recall(b=B), A)


@pytest.mark.parametrize("variant", ["synchronous", "continuous", "competitive"])
def test_adding_pairs_equals_a_fresh_fit(variant, rng):
    A, B = random_signs(rng, 6, 80), random_signs(rng, 6, 40)
    bam = (
        ax.BAM(variant).partial_fit(A[:2], B[:2]).partial_fit(A[2], B[2]).partial_fit(A[3:], B[3:])
    )
    assert_array_equal(bam.weights_, ax.BAM(variant).fit(A, B).weights_)
    with pytest.raises(ValueError, match="has changed"):
        bam.set_params(variant="adaptive").partial_fit(A, B)


@pytest.mark.parametrize("shape", [(1, 1, 1), (37, 70, 9), (20, 33, 300)])
def test_adaptive_steps_follow_their_laws(shape, target, rng):
    A, B = (random_signs(rng, shape[0], n) for n in shape[1:])
    forward, backward, decayed = np.zeros(shape[1:]), np.zeros(shape[:0:-1]), np.zeros(shape[1:])
    for a, b in [*zip(A, B, strict=True)] * 2:
        forward += 0.2 * np.outer(a, b - a @ forward) / len(a)
        backward += 0.2 * np.outer(b, a - b @ backward) / len(b)
        decayed += 0.2 * (np.outer(a, b) - decayed)

    def learnt(rule, rate):
        return ax.BAM("adaptive", rule, learning_rate=rate).partial_fit(A, B).partial_fit(A, B)

    assert_allclose(learnt("projection", 0.2).weights_, forward, atol=1e-5)
    assert_allclose(learnt("projection", 0.2).backward_weights_, backward, atol=1e-5)
    assert_allclose(learnt("hebb", 0.2).weights_, decayed, atol=1e-5)
    assert_allclose(learnt("hebb", "auto").weights_, A.T @ B / len(A), atol=1e-5)


def test_an_adaptive_memory_learns_from_noisy_pairs_and_follows_a_change(rng):
    A, B = correlated(rng, 8, 200), correlated(rng, 8, 100)
    bam = ax.BAM("adaptive")
    for wanted in (B, B[::-1]):
        for _ in range(60):
            bam.partial_fit(damaged(rng, A, 0.05), damaged(rng, wanted, 0.05))
        assert_array_equal(bam.recall(a=A), wanted)
        assert_array_equal(bam.recall(b=wanted), A)
    assert bam.n_pairs_seen_ == 960


def test_an_adaptive_fit_is_where_learning_rests(rng):
    A, B = correlated(rng, 8, 200), correlated(rng, 8, 100)
    bam = ax.BAM("adaptive").fit(A, B)
    before = bam.weights_
    assert_allclose(bam.partial_fit(A, B).weights_, before, atol=1e-6)


def test_lateral_weights_choose_the_winner_that_recall_uses(rng):
    A, B, cues = random_signs(rng, 9, 301), random_signs(rng, 9, 4), random_signs(rng, 6, 301)
    with pytest.warns(ax.CapacityWarning, match="share a winning unit"):
        bam = ax.BAM("competitive").fit(A, B)
    lateral = bam.lateral_weights_[0]
    assert (np.diag(lateral) > 0).all()
    assert (lateral[~np.eye(9, dtype=bool)] < 0).all()
    activity = 301 + cues @ bam.prototypes_[0].T - 0.5 * np.arange(9) / 9  # ties go to the first
    for _ in range(500):
        activity = np.maximum(activity @ lateral, 0)
    assert ((activity > 0).sum(axis=1) == 1).all()
    answers = bam.prototypes_[1][(activity @ bam.weights_).argmax(axis=1)]
    assert_array_equal(bam.recall(a=cues), answers)
    assert_array_equal(bam.energy(A, B), -np.ones(9))
    assert_array_equal(bam.trace(b=B).energy_path, [[0, -1]] * 9)


@overloaded
@pytest.mark.parametrize("seed", range(5))
def test_few_competing_units_find_the_clean_pairs(seed, rng):
    A, B = correlated(rng, 6, 200), random_signs(rng, 6, 40)
    shown = np.repeat(np.arange(6), [200, 20, 20, 20, 20, 20])
    bam = ax.BAM("competitive", n_units=6, random_state=seed)
    bam.fit(damaged(rng, A[shown], 0.05), damaged(rng, B[shown], 0.05))
    assert sorted(bam.weights_.sum(axis=1)) == [20, 20, 20, 20, 20, 200]
    assert_array_equal(bam.recall(a=A), B)


def test_given_weights_of_mixed_precision():
    W = np.zeros((3, 2))
    W[:, 0] = 5e6  # the sums of one direction are exact in float32, and those of the other not
    assert_array_equal(ax.BAM(weights=W).fit().recall(a=[1, -1, 1]), [1, -1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bam: bam.recall(), "either a or b"),
        (lambda bam: bam.recall(a=[1, 1], b=[1]), "either a or b"),
        (lambda bam: bam.recall(b=[[1, 1]]), "b has 2 features"),
        (lambda bam: bam.fit([[1, 1]], [[1], [1]]), "inconsistent"),
        (lambda bam: bam.fit([[1, 1]], [[3]]), "y must hold two values"),
        (lambda bam: bam.fit([[1, 1]], [[np.nan]]), "y contains NaN"),
        (lambda bam: bam.energy([[1, 1]] * 2, [[1]] * 3), "inconsistent"),
        (lambda bam: bam.set_params(weights=np.ones((3, 1))).fit([[1, 1]], [[1]]), "weights has"),
        (lambda bam: bam.set_params(weights=[[1]], variant="adaptive").fit(), "cannot be given"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(ax.BAM().fit([[1, -1]], [[1]]))
