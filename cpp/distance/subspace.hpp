// Shorter rows whose dot products bound those of the long ones.
//
// Units often lie close to a few directions, and a map's smooth sheet always does. With B an
// orthonormal basis of those directions, and r(u) what B leaves of u,
//
//   u . v = Bu . Bv + r(u) . r(v) <= (Bu, |r(u)|) . (Bv, |r(v)|),
//
// and the bound is close if r(v) is short, whatever the sample u.
#pragma once

#include <optional>

#include "runtime/memory.hpp"

namespace axonal {

class Subspace {
 public:
  /// A subspace that speeds up the search for the `count` lowest of bias[j] - u . units[j], if one
  /// is found in a small share of the time for `n_rows` samples. `probes` are a few of them.
  static std::optional<Subspace> find(MatrixView<const float> units, const float* bias,
                                      MatrixView<const float> probes, Index n_rows, Index count);

  /// The units, shortened.
  MatrixView<const float> units() const { return units_.view(); }

  /// Shortens rows, and replaces their `squares`, |row|^2, by those of the results.
  void shorten(MatrixView<const float> rows, float* squares, MatrixView<float> out) const;

  /// Rounding can make u . v exceed its bound by this times |u|.
  float error() const { return error_; }

 private:
  Subspace() = default;

  Matrix<float> basis_;  ///< (features, directions)
  Matrix<float> units_;  ///< (units, directions + 1)
  float error_ = 0;
};

}  // namespace axonal
