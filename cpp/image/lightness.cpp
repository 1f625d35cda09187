#include "image/lightness.hpp"

#include <cmath>

#include "image/picture.hpp"
#include "image/pieces.hpp"
#include "runtime/threads.hpp"

namespace axonal::image {
namespace {

double log_odds(const Picture& picture, PieceFinder& finder) {
  const auto is_light = [grey = picture.grey().data(), middle = picture.middle()](Index i) {
    return grey[i] > middle;
  };
  const Index height = picture.frame.height, width = picture.frame.width, n = height * width;
  const auto count = [&](Index first, Index step, Index length) {
    Index total = 0;
    for (Index i = 0; i < length; ++i) total += is_light(first + i * step);
    return static_cast<double>(total);
  };
  const double border = (count(0, 1, width) + count(n - width, 1, width) + count(0, width, height) +
                         count(width - 1, width, height)) /
                        (2.0 * (height + width));
  const double odds = 10 * (count(0, 1, n) / n + border - 1);
  if (std::abs(border - 0.5) >= 0.4 || std::abs(odds) >= 7) return odds;
  const double n_light = finder.find(is_light).size() + 0.5;
  const double n_dark = finder.find([&](Index i) { return !is_light(i); }).size() + 0.5;
  return odds + 7 * std::clamp(std::log(n_light / n_dark), -1.0, 1.0);
}

}  // namespace

void lightness(const Table& images, ImageShape frame, std::span<double> out) {
  const int n_threads = threads_for(100.0 * images.rows() * images.cols());
  parallel_blocks(images.rows(), images.block_rows<double>(), n_threads, [&](Range rows, int) {
    Picture picture(frame);
    PieceFinder finder(frame);
    for (Index row = rows.begin; row < rows.end; ++row) {
      picture.read(images, row);
      out[row] = log_odds(picture, finder);
    }
  });
}

}  // namespace axonal::image
