#pragma once

#include <map>
#include <string>

#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt {

/// The most bytes that the arrays of one archive may unpack to.
constexpr uint64_t kMaxNpzBytes = uint64_t{1} << 33U;

/// The arrays that `numpy.savez` or `savez_compressed` wrote, by name. They must hold numbers or bools.
std::map<std::string, Tensor> read_npz(const std::string& path);

}  // namespace opgraft::rt
