#pragma once

#include "runtime/eval/session.hpp"

namespace opgraft::rt::kaldi {

/// The graph-wide steps of std/kaldi, which docs/kaldi.md explains.
std::vector<Pass> passes();

/// Undoes `std/offset_split`, and returns the number of pairs.
size_t join_offsets(Model& model);

/// Makes a Scan over the rows of each cycle in an aligned graph.
void scan_cycles(Model& model);

}  // namespace opgraft::rt::kaldi
