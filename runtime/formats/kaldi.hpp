#pragma once

#include <memory>
#include <string>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Reads an nnet3 network, bare or behind a transition model, as text or binary. The graph computes one frame, in
/// values of type `f32[batch, dim]`, and is cyclic if the network is recurrent. Binary weights stay in the file.
std::unique_ptr<Model> read_kaldi(const std::string& path);

}  // namespace opgraft::rt
