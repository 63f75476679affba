#pragma once

#include <memory>
#include <string>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Reads `PREFIX-symbol.json` with `PREFIX-EPOCH.params`. `path` is either of them; the first will do only if one
/// epoch was saved. The weights stay in their file.
std::unique_ptr<Model> read_mxnet(const std::string& path);

}  // namespace opgraft::rt
