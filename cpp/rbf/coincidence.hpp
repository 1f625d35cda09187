// Sites that an interpolant should treat as one.
#pragma once

#include "rbf/kd_tree.hpp"

namespace axonal::rbf {

/// Numbers the distinct rows of `points` in order of first appearance, and returns their count.
Index number_distinct(ConstView<double> points, std::span<Index> numbers);

/// The same for groups of sites that conflict: they are so near, and differ so much in value, that
/// the slope between them dwarfs every slope to the sites around. Through both, an interpolant
/// would swing far beyond the data. Samples of a smooth function never conflict.
/// values: (n, outputs), in the tree's order and in comparable units.
Index number_conflicting(const KdTree& tree, ConstView<double> values, std::span<Index> numbers);

}  // namespace axonal::rbf
