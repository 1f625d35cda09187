#include "recurrent/cell.hpp"

#include "runtime/require.hpp"

namespace axonal::recurrent {
namespace {

/// No count passes this, so that no product of two or three overflows.
constexpr Index kLargest = Index{1} << 20;

bool all_within(const std::vector<Index>& values, Index least) {
  return std::ssize(values) <= kLargest &&
         std::ranges::all_of(values, [&](Index x) { return least <= x && x <= kLargest; });
}

}  // namespace

Cell::Cell(Index n_inputs, Index n_outputs, const std::vector<Index>& input_lags,
           const std::vector<Index>& output_lags, const std::vector<Index>& hidden_sizes,
           Activation activation, bool has_context, Readout readout, bool relax)
    : relax(relax) {
  require(all_within({n_inputs}, 0) && all_within({n_outputs}, 1) && all_within(hidden_sizes, 1) &&
              all_within(input_lags, 0) && all_within(output_lags, 1),
          "a size or a lag is out of range");
  require(!activation.derives_from_input(), "the activation's slope must follow from its value");
  require(!has_context || !hidden_sizes.empty(), "a context needs a hidden layer");

  const auto field = [&](Index size) {
    require(width + size <= 4 * kLargest, "the network has too many signals");
    width += size;
    return Range{width - size, width};
  };
  output = field(n_outputs);
  measured = field(n_outputs);
  input = field(n_inputs);
  std::vector<Range> hidden;
  for (size_t i = 0; i + 1 < hidden_sizes.size(); ++i) hidden.push_back(field(hidden_sizes[i]));
  const Index n_context = has_context ? hidden_sizes[0] : 0;
  const Index n_output_taps = n_outputs * std::ssize(output_lags);
  const Index n_input_taps = n_inputs * std::ssize(input_lags);
  const Index unpadded = width + n_context + n_output_taps + n_input_taps;
  field(round_up(unpadded, 16) - unpadded);  // the last layer starts on a cache line
  context = field(n_context);
  output_taps = field(n_output_taps);
  input_taps = field(n_input_taps);
  if (!hidden_sizes.empty()) hidden.push_back(field(hidden_sizes.back()));

  const auto tap = [&](Range source, Index delay) {
    for (Index column = source.begin; column < source.end; ++column)
      taps.push_back({column, delay});
    depth = std::max(depth, delay);
  };
  for (const Index lag : output_lags) tap(output, relax ? 0 : lag);
  output_depth = depth;
  for (const Index lag : input_lags) tap(input, lag);

  const Range regressors{context.begin, input_taps.end};
  const auto add_layer = [&](Range reads, Range writes, Activation f) {
    const Index n_live = reads.size() - (reads.end == input_taps.end ? n_input_taps : 0);
    layers.push_back({reads, writes, f, n_weights, n_live});
    n_weights += (reads.size() + 1) * writes.size();
  };
  Range reads = regressors;
  for (const Range writes : hidden) {
    add_layer(reads, writes, activation);
    reads = writes;
  }
  if (readout == Readout::linked) reads.begin = output_taps.begin;
  add_layer(readout == Readout::peer ? regressors : reads, output, Activation());
  n_looped = n_output_taps > 0 ? std::ssize(layers) : Index{has_context};
}

}  // namespace axonal::recurrent
