#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Large tensors stay in their files. Each value's type starts as the one that the file records.
std::unique_ptr<Model> read_onnx(const std::string& path);
/// For a model without external data. `name` stands for the file in messages.
std::unique_ptr<Model> parse_onnx(std::string_view bytes, const std::string& name);

void write_onnx(Model& model, const std::string& path);
std::string serialize_onnx(Model& model);

}  // namespace opgraft::rt
