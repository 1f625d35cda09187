#include "distance/screen.hpp"

#include <cmath>
#include <limits>
#include <tuple>

#include "kernels/vector.hpp"

namespace axonal {
namespace {

using kernels::kRoundedLength;

/// The most by which a list is longer than the number of units asked for.
constexpr Index kMaxSpareRanks = 24;

/// The widest panel of any target.
constexpr Index kMaxWidth = 64;

const kernels::Screening& screening() { return kernels::get<kernels::Screening>(); }

/// The root of the largest of `squares`, leaving NaN out, and at least 1.
float longest(std::span<const float> squares) {
  float largest = 1;
  for (const float square : squares) largest = std::max(largest, square);
  return std::sqrt(largest);
}

float longest_row(MatrixView<const float> rows) {
  Buffer<float> squares(rows.rows);
  screening().squares(rows, squares.data());
  return longest(squares);
}

/// Whether enough rows have gaps to repay a second half for all.
template <class T>
bool has_many_gaps(MatrixView<const T> rows) {
  Index n = 0;
  for (Index i = 0; i < rows.rows; ++i) {
    n += std::ranges::count_if(rows.row(i), [](T x) { return std::isnan(x); }) > 0;
  }
  return 10 * n > rows.rows;
}

/// Puts a unit in its place among a sample's nearest so far, and drops the furthest.
template <class T>
void admit(Index unit, T key, std::span<Index> winners, T* keys) {
  for (size_t rank = 0; rank < winners.size(); ++rank) {
    if (std::pair(key, unit) < std::pair(keys[rank], winners[rank])) {
      std::swap(key, keys[rank]);
      std::swap(unit, winners[rank]);
    }
  }
}

}  // namespace

template <class T>
bool Screen<T>::pays(Index n_rows, Index n_units, Index n_features, Index count) {
  // Against what it saves, the screen costs something for each unit, row and feature of a row.
  // Rounding the units takes a hundred rows or two to repay.
  const double saving = n_units * (sizeof(T) == 4 ? n_features - 5.0 : 3.2 * (n_features - 2));
  const double cost = 1800 + 40.0 * n_features;
  return screening().pays && n_rows >= 256 && n_units <= (1 << 18) && n_features <= (1 << 14) &&
         n_units >= 4 * count + kMaxSpareRanks && count <= 32 && saving > cost;
}

template <class T>
Screen<T>::Screen(MatrixView<const T> units, MatrixView<const T> probes, Index n_rows, Index count)
    : units_(units), count_(count), centre_(units.cols), bias_(units.rows) {
  const Index k = units.rows, d = units.cols;
  kernels::get<kernels::Vectors<T>>().add_rows(units, centre_.data());
  for (T& sum : centre_) sum /= k;

  std::vector<Pair> pairs(k);
  for (std::int32_t j = 0; j < k; ++j) pairs[j] = {0, j};
  std::vector<T> squares(k);
  distance_kernels<T>().pair_squares(as_matrix(centre_.data(), 1, d), units, pairs, squares.data());
  const T largest = std::ranges::max(squares);
  if (!(largest > 1e-20 && largest < 1e20)) return;
  factor_ = 1 / std::sqrt(largest);
  for (Index j = 0; j < k; ++j) bias_[j] = static_cast<float>(squares[j] / largest / 2);

  n_long_ = has_many_gaps(probes) ? 2 * d : d;
  Matrix<float> points(k, n_long_), probe_points(probes.rows, n_long_);
  place(units, points.view());
  if (n_long_ > d) {
    const auto halves = points.view().columns({d, 2 * d});
    const auto& vectors = kernels::get<kernels::Vectors<float>>();
    vectors.multiply(points.view().columns({0, d}), points.view().columns({0, d}), halves);
    Buffer<float> fourths(k);
    screening().squares(halves, fourths.data());
    mark_ = std::sqrt(std::sqrt(std::ranges::max(fourths)) / std::sqrt(static_cast<float>(d)));
    const Buffer<float> shrink(d, 0.5F / mark_);
    vectors.multiply(halves, {shrink.data(), k, d, 0}, halves);
  }
  place(probes, probe_points.view());
  subspace_ = Subspace::find(points.view(), bias_.data(), probe_points.view(), n_rows, count);

  const MatrixView<const float> rows = subspace_ ? subspace_->units() : points.view();
  n_short_ = rows.cols;
  reach_ = longest_row(rows);
  words_ = Matrix<float>(k, ceil_div(n_short_, 2));
  screening().round(rows, -kRoundedLength / reach_, words_.view());
}

template <class T>
void Screen<T>::place(MatrixView<const T> samples, MatrixView<float> points) const {
  kernels::get<kernels::Centring<T>>().centre(samples, centre_.data(), factor_, points);
  if (mark_ > 0) screening().mark_gaps(points, mark_);
}

template <class T>
typename Screen<T>::Workspace Screen<T>::workspace() const {
  const Index n = width(), max_ranks = count_ + kMaxSpareRanks;
  Matrix<float> words(n, words_.view().cols);
  PackedUnits<float> panel(words.view());
  return {.points = {n, n_long_},
          .shortened = {n, subspace_ ? n_short_ : 0},
          .words = std::move(words),
          .panel = std::move(panel),
          .lists = {max_ranks, n},
          .observed = Buffer<float>(n),
          .squares = Buffer<float>(n),
          .limits = Buffer<float>(n),
          .pairs = Buffer<Pair>(n * max_ranks),
          .keys = Buffer<T>(n * max_ranks)};
}

template <class T>
std::optional<typename Screen<T>::Scale> Screen<T>::shortlist(
    MatrixView<const T> samples, Workspace& workspace, MatrixView<std::int32_t> lists) const {
  const Index n = samples.rows;
  if (factor_ == 0) return {};
  auto points = workspace.points.view().top(n);
  float* squares = workspace.squares.data();
  place(samples, points);
  screening().squares(points.columns({0, samples.cols}), workspace.observed.data());
  mark_ > 0 ? screening().squares(points, squares)
            : void(std::copy_n(workspace.observed.data(), n, squares));
  if (subspace_) {
    subspace_->shorten(points, squares, workspace.shortened.view().top(n));
    points = workspace.shortened.view().top(n);
  }
  const float length = longest({squares, squares + n});
  if (!(length < 1e15F)) return {};

  const auto words = workspace.words.view().top(n);
  screening().round(points, kRoundedLength / length, words);
  Panels<float> panel = workspace.panel.panels();
  panel.count = n;
  distance_kernels<float>().pack(words, panel);
  const float scale = kRoundedLength * kRoundedLength / (length * reach_);
  screening().shortlist(panel.data, {words_.view(), bias_.data(), number_mask()}, scale, lists);

  // Rounding moves each side by just over half a step in each feature. Floating-point sums, here
  // and in the exact keys, err by at most half an epsilon a term.
  const float rounding = 1.05F * std::sqrt(static_cast<float>(n_short_)) / kRoundedLength;
  const float summing = static_cast<float>(n_long_ + 32) * 0x1p-24F;
  const float shortening = subspace_ ? subspace_->error() : 0;
  return Scale{scale, (rounding * reach_ + shortening) * length +
                          summing * (length + reach_) * (length + reach_)};
}

template <class T>
Index Screen<T>::nearest(MatrixView<const T> samples, Workspace& workspace,
                         MatrixView<Index> winners, MatrixView<T> keys) const {
  const auto n = static_cast<std::int32_t>(samples.rows);
  const auto lists = workspace.lists.view().top(count_ + std::lround(workspace.spare_ranks));
  const auto scale = shortlist(samples, workspace, lists);
  if (!scale) {
    fill(winners, -1);
    return n;
  }
  const std::int32_t mask = number_mask();
  const Index last = lists.rows - 1;
  Pair* pairs = workspace.pairs.data();
  T* exact = workspace.keys.data();
  float* limits = workspace.limits.data();
  const auto measure = [&](Index n_pairs) {
    distance_kernels<T>().pair_squares(samples, units_, {pairs, pairs + n_pairs}, exact);
  };
  const auto admit_all = [&](Range some) {
    for (Index p = some.begin; p < some.end; ++p) {
      admit(pairs[p].unit, exact[p], winners.row(pairs[p].sample), keys[pairs[p].sample]);
    }
  };
  // A unit is out of the running if its floor is above this.
  const auto limit = [&, half_square = factor_ * factor_ / 2](Index i) {
    const auto half_key = static_cast<float>(keys[i][count_ - 1] * half_square);
    return (half_key - workspace.observed[i] / 2 + scale->error) * scale->steps;
  };
  const auto is_out = [&](Index rank, Index i) {
    return static_cast<float>(lists[rank][i] & ~mask) > limits[i];
  };

  for (Index rank = 0; rank < count_; ++rank) {
    for (std::int32_t i = 0; i < n; ++i) pairs[rank * n + i] = {i, lists[rank][i] & mask};
  }
  measure(count_ * n);
  if (count_ > 1) {
    fill(winners, units_.rows);
    fill(keys, std::numeric_limits<T>::infinity());
  }
  for (Index i = 0; i < n; ++i)
    std::tie(*winners[i], *keys[i]) = std::pair(pairs[i].unit, exact[i]);
  admit_all({n, count_ * n});

  std::int32_t open[kMaxWidth];
  Index n_open = 0, n_pairs = 0;
  for (Index i = 0; i < n; ++i) limits[i] = limit(i);
  for (std::int32_t i = 0; i < n; ++i) {
    open[n_open] = i;
    n_open += !is_out(count_, i);
  }
  for (Index rank = count_, before = -1; rank < last && n_pairs > before; ++rank) {
    before = n_pairs;
    for (const std::int32_t i : std::span(open, n_open)) {
      pairs[n_pairs] = {i, lists[rank][i] & mask};
      n_pairs += !is_out(rank, i);
    }
  }
  measure(n_pairs);
  admit_all({0, n_pairs});

  Index n_undecided = 0, n_crowded = 0;
  for (const std::int32_t i : std::span(open, n_open)) {
    limits[i] = limit(i);
    if (is_out(last, i)) continue;
    *winners[i] = -1;
    ++n_undecided;
    n_crowded += !std::isnan(limits[i]);
  }
  // Another rank costs about as much as leaving one sample in 3 * cols undecided.
  const float growth = static_cast<float>(3 * n_crowded * samples.cols) / static_cast<float>(n) - 1;
  workspace.spare_ranks =
      std::clamp<float>(workspace.spare_ranks + std::min(growth / 32, 4.0F), 1, kMaxSpareRanks);
  return n_undecided;
}

template class Screen<float>;
template class Screen<double>;

}  // namespace axonal
