// What the bindings of models that measure distances share.
#pragma once

#include "bindings/common.hpp"
#include "distance/measure.hpp"

namespace axonal::bindings {

/// A metric, and the precision in which to compute it.
struct Ruler {
  WeightedMetric metric;
  bool single;
};

/// Runs `work(T())` through `compute`, with T the ruler's precision.
template <class Work>
auto compute_with(const Ruler& ruler, const Work& work) {
  return compute([&] { return ruler.single ? work(0.0F) : work(0.0); });
}

/// Hands a buffer over to NumPy without a copy.
inline Array<double> adopt(Buffer<double>& buffer, const std::vector<Index>& shape) {
  auto* owned = new Buffer<double>(std::move(buffer));
  const py::capsule owner(owned, [](void* data) { delete static_cast<Buffer<double>*>(data); });
  return Array<double>(shape, owned->data(), owner);
}

}  // namespace axonal::bindings
