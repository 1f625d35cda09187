"""Forms of input that every memory reads alike."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import axonal as ax

A, B = (np.random.default_rng(width).random((6, width)) < 0.5 for width in (100, 40))


@pytest.mark.parametrize("cls", [ax.Hopfield, ax.ContinuousHopfield, ax.DenseMemory])
@pytest.mark.parametrize("form", [np.asarray, list])
def test_patterns_may_come_one_by_one_from_the_start(cls, form):
    memory = cls()
    for pattern in A:
        memory.partial_fit(form(pattern))
    assert_array_equal(memory.patterns_, A)


@pytest.mark.parametrize("variant", ["synchronous", "continuous", "adaptive", "competitive"])
def test_pairs_may_come_one_by_one_from_the_start(variant):
    bam = ax.BAM(variant)
    for a, b in zip(A, B, strict=True):
        bam.partial_fit(a, b)
    assert bam.weights_ == pytest.approx(ax.BAM(variant).partial_fit(A, B).weights_, abs=1e-6)


def test_a_side_of_one_neuron_takes_plain_numbers():
    bam = ax.BAM().partial_fit(A[0], 1).partial_fit(~A[0], 0)
    assert_array_equal([bam.recall(b=1), bam.recall(b=0)], [A[0], ~A[0]])


@pytest.mark.parametrize("levels", [(-1, 1), (0, 255)])
def test_graded_neurons_read_booleans_as_the_two_levels(levels):
    low, high = levels
    stored = np.where(A, high, low)
    net, bam = ax.ContinuousHopfield().fit(stored), ax.BAM("continuous").fit(stored, B)
    assert_array_equal(net.recall(A), net.recall(stored))
    assert_array_equal(net.energy(A), net.energy(stored))
    assert_array_equal(bam.recall(A), bam.recall(stored))


def test_recall_between_adaptive_steps_uses_the_latest_weights():
    bam = ax.BAM("adaptive", learning_rate=1)
    for b in B:
        assert_array_equal(bam.partial_fit(A[0], b).recall(A[0]), b)


def test_a_refused_adaptive_step_changes_nothing():
    bam = ax.BAM("adaptive").partial_fit(A, B)
    before = bam.weights_
    with pytest.raises(ValueError, match="NaN"):
        bam.partial_fit(A, B * np.nan)
    assert_array_equal(bam.weights_, before)
    assert (bam.partial_fit(A, B).weights_ != before).any()


def test_a_qubo_as_a_dict_is_refused_with_the_way_out():
    with pytest.raises(TypeError, match="sparse array"):
        ax.solve_qubo({(0, 0): -1, (0, 1): 2})


def test_every_memory_reads_probes_by_its_threshold():
    skewed = A * np.random.default_rng(0).lognormal(3, 2, A.shape).clip(min=2)
    for probes in (skewed, A):
        for net in (ax.Hopfield(binarize=1), ax.ContinuousHopfield(binarize=1)):
            assert_array_equal(net.fit(skewed).recall(probes) > skewed.max() / 2, A)
        for variant in ("synchronous", "continuous"):
            assert ax.BAM(variant, binarize=1).fit(skewed, B).score(probes, B) == 1


def test_an_automatic_threshold_lies_midway():
    grey = np.where(A, 200, 120) + np.random.default_rng(0).integers(-20, 21, A.shape)
    assert_array_equal(ax.Hopfield(binarize="auto").fit(grey).recall(grey) > 160, A)
    assert ax.BAM(binarize=("auto", "auto")).fit(grey, B + 4).score(grey, B + 4) == 1


def test_levels_beyond_float32_come_back_in_float64():
    net = ax.ContinuousHopfield(binarize=0.5).fit(A * 1e300)
    assert net.recall(A.astype(np.float32)) / 1e300 == pytest.approx(A * 1.0, abs=1e-4)


@pytest.mark.parametrize("rule", ["projection", "hebb"])
def test_an_adaptive_memory_can_be_saved_between_steps(rule, tmp_path):
    bam = ax.BAM("adaptive", rule).partial_fit(A, B)
    ax.save(bam, path := tmp_path / "bam.safetensors")
    assert_array_equal(ax.load(path).recall(A), bam.recall(A))
