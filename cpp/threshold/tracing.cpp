#include "threshold/tracing.hpp"

#include <bit>

#include "memory/signs.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads.hpp"

namespace axonal::threshold {

void binarize(const Table& table, double cutoff, MatrixView<Word> out) {
  const Index block = std::min(table.block_rows<double>(), std::max<Index>(table.rows(), 1));
  const int n_threads = threads_for(40.0 * table.rows() * table.cols());
  std::vector<Matrix<double>> blocks(n_threads, Matrix<double>(block, table.cols()));
  parallel_blocks(table.rows(), block, n_threads, [&](Range rows, int thread) {
    const auto values = blocks[thread].view().top(rows.size());
    table.read(rows.begin, values);
    kernels::get<kernels::SignProducts>().pack_above(values, cutoff, out.slice(rows));
  });
}

void match_patterns(MatrixView<const Word> rows, MatrixView<const Word> patterns,
                    const Index* classes, Index n_inputs, bool conjunctive, MatrixView<Index> out) {
  // A pattern lies within a row if the two differ by no more than their sizes do.
  const auto size = [](std::span<const Word> bits) {
    Index count = 0;
    for (const Word word : bits) count += std::popcount(word);
    return count;
  };
  std::vector<Index> sizes(conjunctive ? patterns.rows : 0);
  for (Index p = 0; p < std::ssize(sizes); ++p) sizes[p] = size(patterns.row(p));
  memory::for_overlaps(rows, patterns, n_inputs, [&](Range block, MatrixView<const float> sums) {
    fill(out.slice(block), -1);
    for (Index r = 0; r < sums.rows; ++r) {
      Index* best = out[block.begin + r];
      const Index inactive = conjunctive ? n_inputs - size(rows.row(block.begin + r)) : 0;
      for (Index p = 0; p < sums.cols; ++p) {
        const Index agreeing = (n_inputs + static_cast<Index>(sums[r][p])) >> 1;
        if (conjunctive && agreeing != inactive + sizes[p]) continue;
        best[classes[p]] = std::max(best[classes[p]], agreeing);
      }
    }
  });
}

}  // namespace axonal::threshold
