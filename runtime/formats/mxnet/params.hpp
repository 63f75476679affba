#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime/support/file.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt::mxnet {

/// The most dims that an array may have.
constexpr uint32_t kMaxRank = 32;

using Params = std::map<std::string, Tensor>;

/// The arrays of a `.params` file, under the names of their variables.
Params read_params(const std::shared_ptr<const InputFile>& file);

/// `Unknown` for a number that MXNet does not use.
DType dtype_numbered(int64_t number);

}  // namespace opgraft::rt::mxnet
