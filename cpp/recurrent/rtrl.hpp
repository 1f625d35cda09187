// Real-time recurrent learning (Williams and Zipser): one update a sample.
#pragma once

#include <optional>

#include "recurrent/descent.hpp"
#include "recurrent/recordings.hpp"

namespace axonal::recurrent {

/// Where a stream stands between calls. Both arrays are ignored on entry if `position` is 0.
template <class T>
struct Stream {
  Index position;               ///< Samples seen so far.
  T* state;                     ///< (cell.state_size())
  MatrixView<T> sensitivities;  ///< (cell.order(), n_weights)
};

/// Predicts each sample, then descends half its squared error. The first `unscored` samples of the
/// stream only set the state. `predictions` has the shape of `outputs`. Returns half the mean
/// squared error: NaN if a prediction is not finite, and nothing if no output is measured.
template <class T>
std::optional<double> rtrl(const Cell& cell, const Descent<T>& descent, MatrixView<const T> inputs,
                           MatrixView<const T> outputs, Forcing forcing, Index unscored,
                           Stream<T> stream, MatrixView<double> predictions);

}  // namespace axonal::recurrent
