// The wiring that NARX, Elman and RTRN networks share.
//
// At each sample the network fills one row of signals:
//
//   [ output | measured | input | earlier layers | context | output taps | input taps | last layer
//   ]
//
// A tap is a delayed copy of an output or an input, and the context is the first hidden layer of
// the previous sample. Every layer reads one range of the row and writes another.
#pragma once

#include <vector>

#include "kernels/activation.hpp"
#include "runtime/views.hpp"

namespace axonal::recurrent {

/// What the linear output neurons read.
enum class Readout {
  hidden,  ///< the last hidden layer
  linked,  ///< the taps and the last hidden layer
  peer,    ///< what the first layer reads, so that they are neurons of that layer
};

struct Layer {
  Range reads, writes;
  Activation activation;
  Index offset;  ///< Of its weights in the flat vector.
  Index n_live;  ///< Reads after this many are input taps, which no weight can change.

  /// (reads + 1, units); the last row is the bias. `flat` holds weights, or their derivatives.
  template <class T>
  MatrixView<T> block(T* flat) const {
    return as_matrix(flat + offset, reads.size() + 1, writes.size());
  }
};

/// A copy of `column` as it was `delay` samples ago.
struct Tap {
  Index column, delay;
};

struct Cell {
  /// With `relax`, feedback is not delayed: each sample is cycled until the feedback stops
  /// changing.
  Cell(Index n_inputs, Index n_outputs, const std::vector<Index>& input_lags,
       const std::vector<Index>& output_lags, const std::vector<Index>& hidden_sizes,
       Activation activation, bool has_context, Readout readout, bool relax);

  Range output, measured, input, context, output_taps, input_taps;
  Index width = 0;
  std::vector<Tap> taps;  ///< The output taps, then the input taps; by lag, then by column.
  std::vector<Layer> layers;
  Index n_weights = 0;
  Index depth = 1;         ///< Earlier samples that the taps and the context reach.
  Index output_depth = 1;  ///< The same for the output taps alone.
  bool relax;

  /// Layers that lie on a feedback loop. The others can run on many samples at once.
  Index n_looped = 0;

  Range feedback() const { return {context.begin, output_taps.end}; }

  /// The signals that the context copies.
  Range context_source() const {
    return {layers[0].writes.begin, layers[0].writes.begin + context.size()};
  }

  /// The length of a saved state: the context, then the first three fields of `depth` rows.
  Index state_size() const { return context.size() + depth * input.end; }

  /// Whether the past outputs bear on the next one, so that measured ones can take their place.
  bool remembers_outputs() const { return output_taps.size() > 0 && !relax; }
};

}  // namespace axonal::recurrent
