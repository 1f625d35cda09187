// Patterns of two values, packed one sign a bit.
#include "memory/signs.hpp"

#include <atomic>

#include "bindings/common.hpp"
#include "runtime/threads.hpp"

namespace axonal::bindings {
namespace {

/// Calls `body(V{})` with the type that the kernels use for elements of `dtype`.
template <class Body>
void with_element(const py::dtype& dtype, const Body& body) {
  const char kind = dtype.kind();
  const Index size = dtype.itemsize();
  const bool whole = kind == 'b' || kind == 'i' || kind == 'u';
  require(dtype.byteorder() != '>', "signs must be in the machine's byte order");
  if (kind == 'f' && size == 4) return body(float{});
  if (kind == 'f' && size == 8) return body(double{});
  if (whole && size == 1) return body(std::uint8_t{});
  if (whole && size == 4) return body(std::uint32_t{});
  require(whole && size == 8, "signs cannot be kept in this type");
  body(std::uint64_t{});
}

void for_row_blocks(Index n_rows, Index row_bytes, FunctionRef<void(Range)> body) {
  compute([&] {
    parallel_blocks(n_rows, ceil_div(1 << 16, row_bytes), threads_for(10.0 * n_rows * row_bytes),
                    [&](Range rows, int) { body(rows); });
  });
}

MatrixView<const Word> sign_rows(const Array<Word>& signs, Index n_neurons) {
  const auto view = matrix(signs);
  require(n_neurons > 0 && view.cols == ceil_div(n_neurons, kBlockSize),
          "the packed signs do not fit the number of neurons");
  return view;
}

py::object pack_signs(const py::array& values, int low, int high) {
  constexpr int kLayout = int{py::array::c_style} | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  require(values.ndim() == 2 && values.shape(1) > 0 && (values.flags() & kLayout) == kLayout,
          "values must be an aligned, contiguous matrix");
  const Index n_rows = values.shape(0), n_cols = values.shape(1);
  const Index n_words = ceil_div(n_cols, kBlockSize);
  Array<Word> signs({n_rows, n_words}), unknown({n_rows, n_words});
  const auto set = mutable_matrix(signs), gaps = mutable_matrix(unknown);
  std::atomic<bool> accepted = true;
  with_element(values.dtype(), [&]<class V>(V) {
    const auto from = as_matrix(static_cast<const V*>(values.data()), n_rows, n_cols);
    const auto pack = kernels::get<kernels::Packing<V>>().pack;
    for_row_blocks(n_rows, n_cols * sizeof(V), [&](Range rows) {
      if (accepted && !pack(from.slice(rows), low, high, set.slice(rows), gaps.slice(rows))) {
        accepted = false;
      }
    });
  });
  if (!accepted) return py::none();
  const bool has_gaps = std::ranges::any_of(std::span(gaps.data, unknown.size()), std::identity());
  return py::make_tuple(signs, has_gaps ? py::object(unknown) : py::none());
}

py::array unpack_signs(const Array<Word>& signs, Index n_neurons, int low, int high,
                       const py::dtype& dtype) {
  const auto from = sign_rows(signs, n_neurons);
  py::array values(dtype, {from.rows, n_neurons});
  with_element(dtype, [&]<class V>(V) {
    const auto to = as_matrix(static_cast<V*>(values.mutable_data()), from.rows, n_neurons);
    const auto unpack = kernels::get<kernels::Packing<V>>().unpack;
    for_row_blocks(from.rows, n_neurons * sizeof(V),
                   [&](Range rows) { unpack(from.slice(rows), low, high, to.slice(rows)); });
  });
  return values;
}

Array<float> sign_overlaps(const Array<Word>& states, const Array<Word>& patterns, Index n) {
  const auto left = sign_rows(states, n), right = sign_rows(patterns, n);
  Array<float> result({left.rows, right.rows});
  const auto out = mutable_matrix(result);
  compute([&] { memory::overlaps(left, right, n, out); });
  return result;
}

py::tuple nearest_signs(const Array<Word>& states, const Array<Word>& patterns, Index n) {
  const auto left = sign_rows(states, n), right = sign_rows(patterns, n);
  require(right.rows > 0, "there are no patterns");
  Array<Index> nearest(left.rows), distances(left.rows);
  Index *which = nearest.mutable_data(), *how_far = distances.mutable_data();
  compute([&] { memory::nearest_patterns(left, right, n, which, how_far); });
  return py::make_tuple(nearest, distances);
}

Array<Word> transpose_signs(const Array<Word>& signs, Index n_neurons) {
  const auto from = sign_rows(signs, n_neurons);
  Array<Word> result({n_neurons, ceil_div(from.rows, kBlockSize)});
  const auto out = mutable_matrix(result);
  compute([&] { memory::transpose_signs(from, out); });
  return result;
}

Array<Word> permute_signs(const Array<Word>& signs, const Array<Index>& order) {
  const auto from = sign_rows(signs, order.size());
  const auto places = row_numbers(order, order.size());
  Array<Word> result({from.rows, from.cols});
  const auto out = mutable_matrix(result);
  compute([&] { memory::permute_signs(from, places, out); });
  return result;
}

}  // namespace

void bind_signs(py::module_& m) {
  m.def("pack_signs", &pack_signs, "values"_a.noconvert(), "low"_a, "high"_a);
  m.def("unpack_signs", &unpack_signs, "signs"_a.noconvert(), "n_neurons"_a, "low"_a, "high"_a,
        "dtype"_a);
  m.def("sign_overlaps", &sign_overlaps, "states"_a.noconvert(), "patterns"_a.noconvert(),
        "n_neurons"_a);
  m.def("nearest_signs", &nearest_signs, "states"_a.noconvert(), "patterns"_a.noconvert(),
        "n_neurons"_a);
  m.def("transpose_signs", &transpose_signs, "signs"_a.noconvert(), "n_neurons"_a);
  m.def("permute_signs", &permute_signs, "signs"_a.noconvert(), "order"_a.noconvert());
}

}  // namespace axonal::bindings
