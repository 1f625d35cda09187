// Arrays that arrive inside tuples.
#pragma once

#include "bindings/common.hpp"

namespace axonal::bindings {

template <class T>
bool holds(py::handle item) {
  return py::isinstance<Array<T>>(item);
}

/// An array in a tuple, which keeps it alive.
template <class T>
Array<T> array_of(py::handle item) {
  require(holds<T>(item), "an array in a tuple has the wrong type or layout");
  return py::reinterpret_borrow<Array<T>>(item);
}

template <class T>
const T* vector_of(py::handle item, Index length) {
  return optional_data<T>(array_of<T>(item), length);
}

}  // namespace axonal::bindings
