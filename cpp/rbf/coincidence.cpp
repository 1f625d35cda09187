#include "rbf/coincidence.hpp"

#include <bit>
#include <numeric>

#include "runtime/threads.hpp"

namespace axonal::rbf {
namespace {

/// The nearer half of a site's neighbours may conflict with it; the farther half sets the norm.
constexpr Index kNeighbours = 8;

/// A conflict is this many times nearer and steeper than the norm.
constexpr double kContrast = 10;

/// A huddle has too many sites for that test. It has up to about `kHuddle`, and the nearest site
/// outside it is `kIsolation` times as far as any inside.
constexpr Index kHuddle = 128;
constexpr double kIsolation = 30;

/// Enough for an exact search in a few dimensions, and a bound on the work in many.
constexpr Index kMaxLeaves = 24;

std::uint64_t hash(std::span<const double> point) {
  const auto mix = [](std::uint64_t x) {
    x *= 0x9e3779b97f4a7c15;
    return x ^ x >> 32;
  };
  std::uint64_t state = 0;
  // Adding zero turns -0 into +0.
  for (const double x : point) state = mix(state ^ std::bit_cast<std::uint64_t>(x + 0.0));
  return mix(mix(state));
}

double squared_difference(ConstView<double> rows, Index i, Index j) {
  double sum = 0;
  for (Index c = 0; c < rows.cols; ++c)
    sum += (rows[i][c] - rows[j][c]) * (rows[i][c] - rows[j][c]);
  return sum;
}

class ConflictFinder {
 public:
  ConflictFinder(const KdTree& tree, ConstView<double> values)
      : points_(tree.points),
        values_(values),
        near_(tree, std::min(kNeighbours, points_.rows - 1), kMaxLeaves),
        wide_(tree, std::min(2 * kHuddle, points_.rows - 1), 2 * kMaxLeaves) {}

  Index partner_of(Index site) {
    const auto around = near_.find(points_[site], site);
    if (around.empty()) return site;
    const auto [nearest, farthest] = std::ranges::minmax(around, {}, &Neighbour::key);
    if (may_be_huddled(site, farthest.key)) {
      if (const Index first = first_of_huddle(site); first >= 0) return first;
    }
    const double reach = farthest.key / (kContrast * kContrast);
    if (nearest.key >= reach) return site;
    sort(around);
    const size_t half = around.size() / 2;
    const double limit = kContrast * kContrast * steepest(site, around.subspan(half));
    for (size_t i = 0; i < half && around[i].key < reach; ++i) {
      if (steepest(site, around.subspan(i, 1)) > limit) return around[i].point;
    }
    return site;
  }

 private:
  static void sort(std::span<Neighbour> around) {
    std::ranges::sort(around, {}, [](const Neighbour& n) { return std::pair(n.key, n.point); });
  }

  /// The greatest squared slope from `site` to these others.
  double steepest(Index site, std::span<const Neighbour> others) const {
    double slope = 0;
    for (const Neighbour& other : others) {
      const double run = std::max(other.key, std::numeric_limits<double>::min());
      slope = std::max(slope, squared_difference(values_, site, other.point) / run);
    }
    return slope;
  }

  /// Without a search: sites some way off in the tree's order lie far beyond the nearest ones.
  bool may_be_huddled(Index site, double squared_radius) const {
    const Index n = points_.rows, step = std::min(kHuddle, n / 2);
    const double beyond = std::min(squared_difference(points_, site, (site + step) % n),
                                   squared_difference(points_, site, (site + n - step) % n));
    return beyond > 4 * kIsolation * kIsolation * squared_radius;
  }

  /// The lowest number in a huddle that holds `site` and whose values conflict; or -1.
  Index first_of_huddle(Index site) {
    const auto around = wide_.find(points_[site], site);
    sort(around);
    // What lies outside must outnumber the huddle: the bulk of the data is no huddle to an outlier.
    for (Index size = std::ssize(around) / 2; size > 0; --size) {
      if (around[size].key <= kIsolation * kIsolation * around[size - 1].key) continue;
      const auto inside = around.first(size);
      if (steepest(site, inside) > kContrast * kContrast * steepest(site, around.subspan(size))) {
        return std::min(site, std::ranges::min(inside, {}, &Neighbour::point).point);
      }
    }
    return -1;
  }

  MatrixView<const double> points_, values_;
  NeighbourSearch near_, wide_;
};

}  // namespace

Index number_distinct(ConstView<double> points, std::span<Index> numbers) {
  // A hash table with linear probing. A slot holds a row's number plus one, under the high bits of
  // its hash, which spare nearly every comparison of rows.
  const auto mask = std::bit_ceil<std::uint64_t>(2 * points.rows) - 1;
  std::vector<std::uint64_t> slots(mask + 1);
  constexpr Index kAhead = 32;  // rows whose slots are fetched from memory together
  std::uint64_t hashes[kAhead];
  Index count = 0;
  for (Index i = 0; i < points.rows; ++i) {
    if (i % 4096 == 0) poll_interrupt();
    for (Index j = 0; i % kAhead == 0 && j < std::min(kAhead, points.rows - i); ++j) {
      hashes[j] = hash(points.row(i + j));
      __builtin_prefetch(&slots[hashes[j] & mask]);
    }
    const auto tag = hashes[i % kAhead] & ~mask;
    auto slot = hashes[i % kAhead] & mask;
    const auto first_row = [&] { return static_cast<Index>(slots[slot] & mask) - 1; };
    while (slots[slot] != 0 && ((slots[slot] & ~mask) != tag ||
                                !std::ranges::equal(points.row(i), points.row(first_row())))) {
      slot = (slot + 1) & mask;
    }
    if (slots[slot] == 0) slots[slot] = tag | (i + 1);
    numbers[i] = first_row() == i ? count++ : numbers[first_row()];
  }
  return count;
}

Index number_conflicting(const KdTree& tree, ConstView<double> values, std::span<Index> numbers) {
  const Index n = tree.points.rows;
  std::vector<Index> parents(n);
  std::iota(parents.begin(), parents.end(), 0);
  std::vector<Index> partners = parents;
  parallel_blocks(n < 3 ? 0 : n, 256, threads_for(2e4 * n), [&](Range sites, int) {
    ConflictFinder finder(tree, values);
    for (Index i = sites.begin; i < sites.end; ++i) partners[i] = finder.partner_of(i);
  });
  // Union-find, in which a group's root is its first site.
  const auto root = [&](Index i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  for (Index i = 0; i < n; ++i) {
    const Index own = root(i), other = root(partners[i]);
    parents[std::max(own, other)] = std::min(own, other);
  }
  Index count = 0;
  for (Index i = 0; i < n; ++i) numbers[i] = root(i) == i ? count++ : numbers[root(i)];
  return count;
}

}  // namespace axonal::rbf
