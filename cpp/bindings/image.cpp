#include <pybind11/native_enum.h>

#include "bindings/common.hpp"
#include "image/capture.hpp"
#include "image/lightness.hpp"

namespace axonal::bindings {
namespace {

using image::Background;

ImageShape checked_frame(const Table& images, std::array<Index, 3> frame) {
  const auto [height, width, channels] = frame;
  require(std::ranges::min(frame) > 0 && images.cols() < Index{1} << 31 &&
              1.0 * height * width * channels == images.cols(),
          "the frame's shape does not fit the images");
  return {height, width, channels};
}

Array<double> lightness(const Table& images, std::array<Index, 3> frame) {
  const ImageShape shape = checked_frame(images, frame);
  Array<double> odds(images.rows());
  const auto out = mutable_span(odds);
  compute([&] { image::lightness(images, shape, out); });
  return odds;
}

py::tuple capture(const Table& images, std::array<Index, 3> frame, Background background,
                  double threshold, double speck, std::array<Index, 2> canvas, double margin,
                  double stretch) {
  require(
      0 <= margin && 2 * margin < std::ranges::min(canvas) && std::ranges::max(canvas) < 1 << 15,
      "the canvas is too large, or leaves no room inside its margin");
  const image::CaptureSettings settings{checked_frame(images, frame), background, threshold, speck,
                                        {canvas[0], canvas[1], 1},    margin,     stretch};
  Array<float> pictures({images.rows(), settings.canvas.pixels()});
  Array<Index> boxes({images.rows(), Index{4}});
  const auto out = mutable_matrix(pictures);
  const auto corners = mutable_matrix(boxes);
  compute([&] { image::capture(images, settings, out, corners); });
  return py::make_tuple(pictures, boxes);
}

}  // namespace

void bind_image(py::module_& m) {
  py::native_enum<Background>(m, "Background", "enum.Enum")
      .value("dark", Background::dark)
      .value("light", Background::light)
      .value("zero", Background::zero)
      .finalize();
  m.def("lightness", &lightness, "images"_a, "frame"_a);
  m.def("capture", &capture, "images"_a, "frame"_a, "background"_a, "threshold"_a, "speck"_a,
        "canvas"_a, "margin"_a, "stretch"_a);
}

}  // namespace axonal::bindings
