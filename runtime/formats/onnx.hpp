#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Large tensors stay in their files. Each value's type starts as the one that the file records.
std::unique_ptr<Model> read_onnx(const std::string& path);
/// For a model without external data. `name` stands for the file in messages. With an `owner`, large tensors stay in
/// `bytes`.
std::unique_ptr<Model> parse_onnx(std::string_view bytes, const std::string& name, std::shared_ptr<const void> owner);

void write_onnx(Model& model, const std::string& path);
/// Fills the memory that `allocate` gives for the size.
void serialize_onnx(Model& model, const std::function<char*(size_t size)>& allocate);

}  // namespace opgraft::rt
