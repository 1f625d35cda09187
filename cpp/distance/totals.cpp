#include "distance/totals.hpp"

#include <atomic>
#include <cmath>
#include <numeric>

#include "distance/search.hpp"
#include "runtime/threads.hpp"

namespace axonal {

TotalsView Totals::view() {
  const Index n = std::ssize(weight);
  return {weight.data(), as_matrix(sums.data(), n, n_features),
          as_matrix(missing.empty() ? nullptr : missing.data(), n, n_features)};
}

void Totals::merge(const Totals& other) {
  if (!other.missing.empty()) expect_gaps();
  for (const auto part : {&Totals::weight, &Totals::sums, &Totals::missing}) {
    const Buffer<double>& from = other.*part;
    std::transform(from.begin(), from.end(), (this->*part).begin(), (this->*part).begin(),
                   std::plus());
  }
  distance += other.distance;
}

namespace {

/// Up to this many sums, a copy for each part of the rows is cheap to clear and to merge.
constexpr Index kMaxCopiedSums = 1 << 15;

const double* from_row(const double* weights, Index row) {
  return weights ? weights + row : nullptr;
}

template <class T>
double weighted_sum(MatrixView<const T> distances, const double* weights) {
  const T *first = distances.data, *last = first + distances.rows;
  return weights ? std::transform_reduce(first, last, weights, 0.0)
                 : std::transform_reduce(first, last, 0.0, std::plus(), [](double x) { return x; });
}

/// Each part of the rows has totals of its own, and adds a block while it is in the first cache.
template <class T>
Totals add_by_parts(const Search<T>& search, const double* weights) {
  const Index n_units = search.codebook.size(), n_features = search.table.cols();
  auto team = Searcher<T>::team(search);
  Matrix<Index> winners(search.n_threads, search.block);
  const auto add_to_winners = kernels::get<kernels::Competition<T>>().add_to_winners;
  const auto add = [&](Totals& totals, Range part, int thread) {
    for (Index i = 0; i * search.block < part.size(); ++i) {
      const Range rows = part.block(i, search.block);
      const double* row_weights = from_row(weights, rows.begin);
      if (team[thread].read(rows)) totals.expect_gaps();
      const auto distances = team[thread].nearest(as_matrix(winners[thread], rows.size(), 1));
      totals.distance += weighted_sum(distances, row_weights);
      add_to_winners(team[thread].values().top(rows.size()), winners[thread], row_weights,
                     totals.view());
    }
  };
  return parallel_reduce(search.table.rows(), 4 * search.block, search.n_threads,
                         Totals(n_units, n_features), 2.0 * sizeof(double) * n_units * n_features,
                         add, [](Totals& total, const Totals& part) { total.merge(part); });
}

void add_sparse_to_winners(const Table& table, const SparseMatrix& sparse, Range rows,
                           const Index* winners, const double* weights, Range owned,
                           TotalsView totals) {
  for (Index i = 0; i < rows.size(); ++i) {
    const Index unit = winners[i];
    if (unit < owned.begin || unit >= owned.end) continue;
    const double weight = weights ? weights[i] : 1;
    totals.weight[unit] += weight;
    const Range entries = sparse.entries(rows.begin + i);
    for (Index e = entries.begin; e < entries.end; ++e) {
      const Index k = sparse.columns[e];
      const double x = sparse.values[e] * table.factor[k];
      std::isnan(x) ? totals.missing[unit][k] += weight : totals.sums[unit][k] += weight * x;
    }
  }
}

/// Reads again, into `values`, the rows that owned units won. That costs less than passing the
/// searchers' copies from core to core. They come unit by unit, so that sums stay in cache.
template <class T>
void add_dense_to_winners(const Table& table, Range rows, const Index* winners,
                          const double* weights, Range owned, MatrixView<T> values,
                          TotalsView totals) {
  const auto each_owned = [&](const auto& body) {
    for (Index i = 0; i < rows.size(); ++i) {
      if (owned.begin <= winners[i] && winners[i] < owned.end) body(i, winners[i] - owned.begin);
    }
  };
  std::vector<Index> starts(owned.size() + 1);
  each_owned([&](Index, Index unit) { ++starts[unit + 1]; });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const Range all{0, starts.back()};
  std::vector<Index> order(all.size()), units(all.size());
  std::vector<double> shares(all.size());
  each_owned([&](Index i, Index unit) {
    const Index place = starts[unit]++;
    order[place] = rows.begin + i;
    units[place] = winners[i];
    shares[place] = weights ? weights[i] : 1;
  });
  // Few enough rows to stay in the first cache, and enough for reading to look ahead.
  const Index step = std::min(std::max<Index>((1 << 12) / values.cols, 16), values.rows);
  for (Index i = 0; i * step < all.size(); ++i) {
    const Range some = all.block(i, step);
    table.read(Rows{some.begin, order.data()}, values.top(some.size()));
    kernels::get<kernels::Competition<T>>().add_to_winners(
        values.top(some.size()), &units[some.begin], &shares[some.begin], totals);
  }
}

/// One set of totals. Threads search a chunk of rows together, and then each adds the rows that its
/// own units won, while the chunk is still in the last cache.
template <class T>
Totals add_by_owners(const Search<T>& search, const double* weights) {
  const Table& table = search.table;
  const Index n_units = search.codebook.size(), block = search.block;
  const Index block_bytes = block * (search.sparse ? 64 : table.cols()) * sizeof(T);
  const Index chunk = std::clamp<Index>((1 << 22) / block_bytes, 2, 32) * search.n_threads * block;

  Totals totals(n_units, table.cols());
  auto team = Searcher<T>::team(search);
  std::vector<Index> winners(chunk);
  std::vector<double> distances(chunk / block);
  for (Index first = 0; first < table.rows(); first += chunk) {
    const Range rows{first, std::min(first + chunk, table.rows())};
    const double* row_weights = from_row(weights, first);
    std::atomic<bool> gaps = false;
    parallel_blocks(rows.size(), block, search.n_threads, [&](Range part, int thread) {
      if (team[thread].read({first + part.begin, first + part.end})) gaps = true;
      const auto nearest = team[thread].nearest(as_matrix(&winners[part.begin], part.size(), 1));
      distances[part.begin / block] = weighted_sum(nearest, from_row(row_weights, part.begin));
    });
    if (gaps) totals.expect_gaps();
    for (Index i = 0; i * block < rows.size(); ++i) totals.distance += distances[i];
    parallel_for(search.n_threads, search.n_threads, [&](Index owner, int thread) {
      const Range owned = Range{0, n_units}.part(owner, search.n_threads);
      if (search.sparse) {
        add_sparse_to_winners(table, *search.sparse, rows, winners.data(), row_weights, owned,
                              totals.view());
      } else {
        add_dense_to_winners(table, rows, winners.data(), row_weights, owned, team[thread].values(),
                             totals.view());
      }
    });
  }
  return totals;
}

}  // namespace

template <class T>
Totals totals_by_winner(const Table& table, const Codebook<T>& codebook, const double* weights) {
  const Search<T> search(table, codebook, {0, table.rows()}, 1);
  const bool few_sums = !search.sparse && codebook.size() * table.cols() <= kMaxCopiedSums;
  return few_sums && table.rows() > 0 ? add_by_parts(search, weights)
                                      : add_by_owners(search, weights);
}

void move_to_means(MatrixView<const double> sums, MatrixView<const double> weight,
                   MatrixView<const double> units, std::span<const double> offset,
                   std::span<const double> factor, MatrixView<double> out) {
  constexpr double kNoWeight = 1e-250;
  std::vector<double> sizes(factor.size());
  std::ranges::transform(factor, sizes.begin(), [](double x) { return 1 / x; });
  const int n_threads = threads_for(60.0 * sums.rows * sums.cols);
  parallel_blocks(sums.rows, 32, n_threads, [&](Range some, int) {
    for (Index j = some.begin; j < some.end; ++j) {
      const auto move = [&](const auto& weight_of) {
        for (Index k = 0; k < sums.cols; ++k) {
          const double mean = sums[j][k] / weight_of(k) * sizes[k] + offset[k], old = units[j][k];
          out[j][k] = weight_of(k) > kNoWeight ? mean : old;
        }
      };
      weight.cols == 1 ? move([w = *weight[j]](Index) { return w; })
                       : move([&](Index k) { return weight[j][k]; });
    }
  });
}

template Totals totals_by_winner(const Table&, const Codebook<float>&, const double*);
template Totals totals_by_winner(const Table&, const Codebook<double>&, const double*);

}  // namespace axonal
