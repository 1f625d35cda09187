#include "competitive/moving_units.hpp"

#include <cmath>

#include "distance/codebook.hpp"
#include "kernels/competition.hpp"

namespace axonal {

template <class T>
Batch<T>::Batch(const Visits& visits, const Measure<T>& measure, Index capacity)
    : visits_(visits),
      measure_(measure),
      values_(capacity, visits.table.cols()),
      scaled_(measure.scales() ? capacity : 0, visits.table.cols()),
      embedded_(measure.embeds() ? capacity : 0, visits.table.cols()),
      keys_(capacity),
      shares_(capacity) {}

template <class T>
void Batch<T>::read(Range range) {
  range_ = range;
  const auto values = values_.view().top(size());
  gaps_ = visits_.table.read(Rows{range.begin, visits_.order.data()}, values);
  if (measure_.scales()) {
    copy(values, scaled_.view());
    measure_.scale(scaled_.view().top(size()));
  }
  if (measure_.embeds()) {
    copy(values, embedded_.view());
    measure_.embed(embedded_.view().top(size()));
  }
}

template <class T>
double Batch<T>::total_distance() {
  if (gaps_) {
    measure_.observed_shares(values_.view().top(size()), shares_.data());
    std::ranges::replace(shares_, 0, 1);
  }
  measure_.finish(as_matrix(keys_.data(), size(), 1), gaps_ ? shares_.data() : nullptr);
  double total = 0;
  for (Index i = 0; i < size(); ++i) total += visits_.weight(range_.begin + i) * keys_[i];
  return total;
}

template <class T>
MovingUnits<T>::MovingUnits(const Table& table, MatrixView<const double> units,
                            const WeightedMetric& metric, MatrixView<const double> bounds)
    : measure_(metric, table.cols()) {
  auto rows = mapped_like<T>(table, units);
  auto limits = bounds.rows > 0 ? mapped_like<T>(table, bounds) : Matrix<T>();
  const auto take_copy = [&] {
    Copy result{PackedUnits<T>(rows.view()), Buffer<T>(bounds.rows * bounds.cols)};
    copy(limits.view(), as_matrix(result.bounds.data(), bounds.rows, bounds.cols));
    return result;
  };
  actual_ = take_copy();
  if (!measure_.scales()) return;
  measure_.scale(rows.view());
  measure_.scale(limits.view());
  scaled_ = take_copy();
}

template <class T>
template <class Body>
void MovingUnits<T>::each_copy(const Batch<T>& batch, Index i, const Body& body) {
  body(actual_, batch.values(i));
  if (measure_.scales()) body(scaled_, batch.scaled(i));
}

template <class T>
void MovingUnits<T>::keys(const Batch<T>& batch, Index i, Range panels, T* keys) const {
  const auto units = (measure_.scales() ? scaled_ : actual_).units.panels().slice(panels);
  distance_kernels<T>().keys(batch.key(), batch.embedded(i), units,
                             as_matrix(keys + panels.begin * units.width, 1, units.count));
}

template <class T>
void MovingUnits<T>::pull(const Batch<T>& batch, Index i, Range panels, const T* rates,
                          T* next_keys) {
  const auto& kernel = kernels::get<kernels::Competition<T>>();
  const Index first = panels.begin * this->panels().width;
  const bool has_next = i + 1 < batch.size();
  const Key key = batch.key();
  if (has_next && key.kind == Key::Kind::squares && !key.gaps && !measure_.embeds() &&
      actual_.bounds.empty()) {
    return kernel.pull_and_measure(batch.values(i), rates + first, batch.rate(i),
                                   actual_.units.panels().slice(panels), batch.values(i + 1),
                                   next_keys + first, i % 2 == 0);
  }
  each_copy(batch, i, [&](Copy& copy, const T* sample) {
    kernel.pull(sample, rates + first, batch.rate(i),
                copy.bounds.empty() ? nullptr : copy.bounds.data(),
                copy.units.panels().slice(panels));
  });
  if (has_next) keys(batch, i + 1, panels, next_keys);
}

template <class T>
void MovingUnits<T>::move(const Batch<T>& batch, Index i, Index unit, T rate) {
  each_copy(batch, i, [&](Copy& copy, const T* sample) {
    const Panels<T> units = copy.units.panels();
    T* w = units.unit(unit);
    for (Index k = 0; k < units.depth; ++k, w += units.width) {
      if (!std::isnan(sample[k])) *w += rate * (sample[k] - *w);
    }
  });
}

template <class T>
void MovingUnits<T>::store(const Table& table, MatrixView<double> units) const {
  const Panels<const T> from = panels();
  for (Index j = 0; j < units.rows; ++j) {
    const T* w = from.unit(j);
    for (Index k = 0; k < units.cols; ++k) {
      units[j][k] = w[k * from.width] / table.factor[k] + table.offset[k];
    }
  }
}

template class Batch<float>;
template class Batch<double>;
template class MovingUnits<float>;
template class MovingUnits<double>;

}  // namespace axonal
