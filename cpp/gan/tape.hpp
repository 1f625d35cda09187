// One batch's way through a network, remembered so that it can be differentiated later.
#pragma once

#include "nn/tangent.hpp"
#include "nn/updater.hpp"

namespace axonal::gan {

/// A tape's matrices. A later tape of the same graph can take them over while they are in cache.
template <class T>
struct Reel {
  Reel(const nn::Graph<T>& graph, Index rows)
      : table(rows, graph.n_inputs(), RawMatrix{}),
        memory(graph.workspace(rows, nn::Graph<T>::Use::jacobian, table)) {}

  Table table;  ///< Has the input's shape, and is never read.
  nn::Workspace<T> memory;
  std::unique_ptr<nn::Tangent<T>> tangent;  ///< Only if slopes are needed.
};

template <class T>
struct Tape {
  /// How far the script has got with it.
  enum class Stage { ran, sloped, differentiated, forgotten };

  /// One thread's part in a pass. `key` is the source of dropout's randomness.
  nn::Pass<T> pass(const Team& team, std::uint64_t key) const {
    nn::Pass<T> pass{reel->memory, parameters, reel->table, Rows{}, reel->table.rows(), team};
    pass.training = training;
    pass.noise = key;
    pass.to_input = true;
    return pass;
  }

  /// As `Graph::gradient`, once the tape is differentiated.
  void gradient(const Team& team, const nn::Slab& slab, Range range, T* out, bool overwrite) const {
    if (through_slopes) return reel->tangent->gradient(pass(team, 0), slab, range, out, overwrite);
    graph->gradient(pass(team, 0), slab, range, out, overwrite);
  }

  const nn::Graph<T>* graph;
  T* parameters;
  bool training;
  Reel<T>* reel;
  Stage stage = Stage::ran;
  bool through_slopes = false;
};

/// Takes optimiser steps along the summed gradients of some tapes of one network.
template <class T>
class Learner {
 public:
  Learner(const std::vector<const Tape<T>*>& tapes, const Optimizer<T>& optimizer)
      : tapes_(tapes),
        pace_(optimizer.rule.rate),
        optimizer_(optimizer),
        updater_(*tapes[0]->graph, optimizer_, nullptr) {}
  Learner(const Learner&) = delete;

  /// The whole team calls it, and meets afterwards. `rate` multiplies the optimiser's own.
  void step(const Team& team, double rate) {
    const Index step = *optimizer_.steps;
    // Writing only what has changed leaves this object in every core's cache.
    if (team.rank() == 0 && (rate != rate_ || std::ssize(sums_) < team.size())) {
      rate_ = rate;
      optimizer_.rule.rate = pace_ * rate;
      sums_.resize(team.size(), Buffer<T>(updater_.longest_run()));
    }
    team.barrier();
    T* sum = sums_[team.rank()].data();
    updater_.update(team, step, 1, 0, [&](const nn::Slab& slab, Range range) {
      for (const Tape<T>* tape : tapes_) tape->gradient(team, slab, range, sum, tape == tapes_[0]);
      return sum;
    });
    if (team.rank() == 0) ++*optimizer_.steps;
  }

 private:
  std::vector<const Tape<T>*> tapes_;
  double pace_, rate_ = 0;
  Optimizer<T> optimizer_;
  nn::Updater<T> updater_;
  std::vector<Buffer<T>> sums_;  ///< One a thread.
};

}  // namespace axonal::gan
