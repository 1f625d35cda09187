// Inputs that mostly rest at one value, like pixels, indicators and counts.
//
// Centring moves their zeros to a row of constants c, and so hides them from the product that skips
// zeros. A first layer can compute x W as (x - c) W + c W instead, and its gradient likewise.
#pragma once

#include <numeric>

#include "data/table.hpp"
#include "runtime/memory.hpp"

namespace axonal::nn {

/// The row c, judged on the first few of `rows`; empty unless x - c is sparse enough to pay.
template <class T>
Buffer<T> find_background(const Table& table, std::span<const Index> rows) {
  constexpr double kFewestZeros = 0.65;
  const Index n = std::min<Index>(std::ssize(rows), 32), cols = table.cols();
  Matrix<T> sample(n, cols);
  table.read({0, rows.data()}, sample.view());
  Buffer<T> background(cols), votes(cols);
  for (Index i = 0; i < n; ++i) {  // Boyer and Moore's majority vote, in every column
    for (Index j = 0; j < cols; ++j) {
      background[j] = votes[j] == 0 ? sample[i][j] : background[j];
      votes[j] += sample[i][j] == background[j] ? 1 : -1;
    }
  }
  std::ranges::fill(votes, 0);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < cols; ++j) votes[j] += sample[i][j] == background[j] ? 1 : 0;
  }
  if (std::reduce(votes.begin(), votes.end(), 0.0) < kFewestZeros * n * cols) return {};
  // Without a majority the candidate is any value, perhaps a huge one that would swamp the rest.
  for (Index j = 0; j < cols; ++j) background[j] = 2 * votes[j] > n ? background[j] : 0;
  return background;
}

}  // namespace axonal::nn
