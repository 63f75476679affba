#pragma once

#include <string>

#include "opgraft/model.hpp"

namespace opgraft {

/// A model's opsets, interface, op counts and weight sizes, and which inputs reach which outputs. It reads no weights.
std::string summary(const Model& model);

}  // namespace opgraft
