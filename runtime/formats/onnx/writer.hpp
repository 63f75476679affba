#pragma once

#include <string_view>
#include <vector>

#include "runtime/formats/onnx/wire.hpp"
#include "runtime/formats/weights.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft::rt::onnx {

/// Which tensors go to the data file.
enum class External : uint8_t { None, AsNoted, AllLarge };

/// All of a model's files but the bytes of its large tensors, none of which has been read or computed yet.
struct Encoded {
  Encoder model;
  std::vector<PlacedTensor> data;
};

/// The model's names must be settled. `data_name` is what the model calls its data file.
Encoded encode(Model& model, External external, std::string_view data_name);

}  // namespace opgraft::rt::onnx
