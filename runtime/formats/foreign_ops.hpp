#pragma once

#include <functional>
#include <string_view>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Whether the domain holds the ops of a format other than ONNX.
bool is_format_domain(std::string_view domain);

/// If the model has ops that `format` cannot hold, throws an error that lists them and says what lowers them.
void refuse_foreign_ops(const Model& model, std::string_view format, const std::function<bool(const Op&)>& is_foreign);

}  // namespace opgraft::rt
