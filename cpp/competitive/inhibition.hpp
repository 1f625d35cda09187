// Lateral inhibition: MaxNet.
#pragma once

#include "data/table.hpp"

namespace axonal {

/// Repeats a_j <- max(0, a_j - epsilon * (the sum of the others)) on each row of `activations`, in
/// place, until the units left are all equal: one, unless the largest were tied. steps[i] counts
/// the repeats. Activations are finite and non-negative, and 0 < epsilon < 1 / (units - 1).
void inhibit(MatrixView<double> activations, double epsilon, Index* steps);

/// The first largest of each row, which is the unit that `inhibit` leaves. Returns whether no
/// activation is negative.
bool find_leaders(const Table& activations, Index* leaders);

}  // namespace axonal
