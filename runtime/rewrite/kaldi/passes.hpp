#pragma once

#include "runtime/eval/session.hpp"

namespace opgraft::rt::kaldi {

/// The graph-wide steps of std/kaldi, which docs/kaldi.md explains.
std::vector<Pass> passes();

/// Makes a Scan over the rows of each cycle in an aligned graph.
void scan_cycles(Model& model);

}  // namespace opgraft::rt::kaldi
