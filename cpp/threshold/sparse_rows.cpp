#include "threshold/sparse_rows.hpp"

#include <cmath>
#include <limits>
#include <vector>

#include "runtime/interrupt.hpp"

namespace axonal::threshold {

void unit_factors(const SparseRows& x, const double* row_weights, double* factors) {
  const std::span largest(factors, x.cols);
  std::ranges::fill(largest, 0);
  for (Index i = 0; i < x.rows; ++i) {
    if (i % 256 == 0) poll_interrupt();
    if (row_weights && row_weights[i] == 0) continue;
    x.for_each({i, i + 1}, [&](Index, Index j, double value) {
      largest[j] = std::max(largest[j], std::abs(value));
    });
  }
  // An infinity is refused when the rows are read.
  const auto is_usable = [](double size) {
    return (size > 1e-300) & (size < std::numeric_limits<double>::infinity());
  };
  std::vector<double> sample;
  for (Index j = 0; j < x.cols; ++j) {
    if (!is_usable(largest[j])) continue;
    sample.push_back(largest[j]);
    j += x.cols / 1000;
  }
  if (sample.empty()) sample.push_back(1);
  const auto median = sample.begin() + std::ssize(sample) / 2;
  std::ranges::nth_element(sample, median);
  for (double& size : largest) {
    const double choices[] = {*median, size};  // a branch would be mispredicted
    size = 1 / choices[is_usable(size)];
  }
}

}  // namespace axonal::threshold
