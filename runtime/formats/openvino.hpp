#pragma once

#include <memory>
#include <string>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// OpenVINO IR 10 or 11: `path` and the `.bin` beside it, where the constants stay. Layers become nodes of the domain
/// "ov", but for Parameter, Const and Result, which become inputs, constants and outputs.
std::unique_ptr<Model> read_openvino(const std::string& path);

void write_openvino(Model& model, const std::string& path);

}  // namespace opgraft::rt
