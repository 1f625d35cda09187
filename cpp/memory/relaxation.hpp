// The relaxation engine: sweeps a batch of probes until each has come to rest.
#pragma once

#include <numeric>
#include <vector>

#include "runtime/memory.hpp"
#include "runtime/threads.hpp"

namespace axonal::memory {

enum Outcome : std::int8_t { unfinished, converged, cycling };

/// Where relaxation reads its probes and leaves its results. S is an element of a state.
template <class S>
struct Probes {
  MatrixView<S> states;   ///< Replaced by the end states.
  std::int8_t* outcomes;  ///< An `Outcome` for each.
  Index* sweeps;          ///< The last sweep that moved each, counted from 1.
  std::vector<S>* paths;  ///< Unless null, each one's first state and that after every such sweep.
};

/// A batch of probes on their way to rest. A model derives from it and supplies one sweep.
///
/// The probes still moving fill the first `size()` slots, so that matrix products shrink as they
/// finish. A probe's result does not depend on its slot or on its companions.
template <class S>
class Relaxation {
 public:
  Relaxation(const Probes<S>& probes, Range rows)
      : probes_(probes), rows_(rows.size()), states_(rows.size(), probes.states.cols) {
    std::iota(rows_.begin(), rows_.end(), rows.begin);
    copy<S>(probes.states.slice(rows), states_.view());
    std::fill_n(probes.sweeps + rows.begin, rows.size(), 0);
  }
  virtual ~Relaxation() = default;

  void run(Index max_sweeps) {
    for (; size() > 0 && sweep_number_ < max_sweeps; ++sweep_number_) {
      for (Index slot = 0; slot < size(); ++slot) record(slot);
      poll_interrupt();
      sweep(sweep_number_);
    }
    while (size() > 0) retire(size() - 1, unfinished);
  }

 protected:
  /// Updates every neuron of every probe once.
  virtual void sweep(Index number) = 0;

  /// Copies whatever the model keeps by slot, apart from the state.
  virtual void move_slot(Index /*from*/, Index /*to*/) {}

  Index size() const { return std::ssize(rows_); }
  Index row_of(Index slot) const { return rows_[slot]; }
  MatrixView<S> states() { return states_.view().top(size()); }
  void mark_moved(Index slot, bool moved = true) {
    Index& last = probes_.sweeps[rows_[slot]];
    last = std::max(last, (sweep_number_ + 1) * Index{moved});
  }

  /// Retires the probes for which `outcome_of(slot)` is not `unfinished`.
  template <class Verdict>
  void retire_finished(const Verdict& outcome_of) {
    for (Index slot = size() - 1; slot >= 0; --slot) {
      if (const Outcome outcome = outcome_of(slot); outcome != unfinished) retire(slot, outcome);
    }
  }

 private:
  void retire(Index slot, Outcome outcome) {
    const Index last = size() - 1, width = probes_.states.cols;
    record(slot);
    probes_.outcomes[rows_[slot]] = outcome;
    std::copy_n(states_[slot], width, probes_.states[rows_[slot]]);
    if (slot != last) {
      std::copy_n(states_[last], width, states_[slot]);
      move_slot(last, slot);
      rows_[slot] = rows_[last];
    }
    rows_.pop_back();
  }

  void record(Index slot) {
    if (!probes_.paths) return;
    const Index row = rows_[slot], width = probes_.states.cols;
    std::vector<S>& path = probes_.paths[row];
    if (std::ssize(path) <= probes_.sweeps[row] * width) {
      path.insert(path.end(), states_[slot], states_[slot] + width);
    }
  }

  Probes<S> probes_;
  std::vector<Index> rows_;
  Matrix<S> states_;
  Index sweep_number_ = 0;
};

/// Calls `relax(rows)` for batches of `n_probes`, in parallel. A probe costs about `flops` in all
/// and `bytes` of scratch memory.
inline void for_each_batch(Index n_probes, double flops, double bytes,
                           FunctionRef<void(Range)> relax) {
  // A batch shares each pass over the weights, so it is as large as the second cache allows, and
  // beyond that, within 32 MB, large enough to hide a pass over main memory.
  const double cached = std::clamp(6e5 / bytes, 128.0, 256.0);
  const auto largest = static_cast<Index>(std::clamp(32e6 / bytes, 1.0, cached));
  const int n_threads = threads_for(flops * n_probes);
  const Index n_batches = std::min(n_probes, round_up(ceil_div(n_probes, largest), n_threads));
  parallel_for(n_batches, n_threads,
               [&](Index i, int) { relax(Range{0, n_probes}.part(i, n_batches)); });
}

}  // namespace axonal::memory
