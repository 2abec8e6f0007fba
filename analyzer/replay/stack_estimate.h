// Guesses the stacks of the blocks that sampling left out, from those of the blocks that it recorded.
//
// Blocks are compared only with their like: those of the same size class, on pages that are about as full. A survivor
// on an empty page therefore does not take the stack of a dense table of the same size. Along the addresses of such a
// stratum, each few dozen recorded blocks lend their stacks to the others among them, each to as many as it stands for:
//
//     recorded    A     A  B    A   |   C      C     C
//     the rest   a aaba  aa  baa ba | cc cccccc ccccc ccc ???????      ? is more than the samples can stand for
//
// Those that are left go to the site that made nearly all the freed samples of their size, if there is one.
#pragma once

#include "analyzer/replay/stack_clues.h"

namespace mprofiler::analyzer {

// `blocks` are those of a reading in a sampled trace. The recorded ones have their stacks already.
void estimate_stacks(BlockMap& blocks, const StackClues& clues, const Trace& trace);

}  // namespace mprofiler::analyzer
