// Positive definite systems, by Cholesky's method.
//
// LAPACK is not used because a search solves dozens of small systems, and a local interpolant one a
// query on every thread, where a call through Python would take longer than the work. Its threads
// also go on spinning while ours evaluate the result, and it cannot be interrupted.
#pragma once

#include <memory>

#include "runtime/function_ref.hpp"
#include "runtime/views.hpp"

namespace axonal::rbf {

/// The equations A X = B. They start uninitialised, and the memory below A's diagonal is all but
/// untouched.
class LinearSystem {
 public:
  LinearSystem(Index size, Index n_right);

  MatrixView<double> matrix() const { return both_.columns({0, both_.rows}); }
  MatrixView<double> right() const { return both_.columns({both_.rows, both_.cols}); }

  /// Replaces the upper triangle of A by U, where U^T U = A, and B by U^-T B. Returns false if A is
  /// not positive definite. All that follows needs it.
  bool factorise();

  /// The first columns of X, as the rows of `out`.
  void solve(MatrixView<double> out) const;

  /// The last entries on the diagonal of A^-1.
  void inverse_diagonal(std::span<double> out) const;

  /// out[j] = v_j^T A^-1 v_j. `write(range, columns)` writes those vectors side by side.
  void quadratic_forms(FunctionRef<void(Range, MatrixView<double>)> write,
                       std::span<double> out) const;

 private:
  std::unique_ptr<double[]> memory_;
  MatrixView<double> both_;
};

}  // namespace axonal::rbf
