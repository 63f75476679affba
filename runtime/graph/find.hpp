#pragma once

#include <string_view>

#include "runtime/graph/model.hpp"

/// Looking up a name that a person gave. Both throw `Error`, with the nearest names, if nothing has it.
namespace opgraft::rt {

/// The node of that name; or else the one that gives, or failing that reads, the value of that name.
NodeId find_node(const Model& model, std::string_view name);

/// The value of that name, or else the first result of the node of that name.
ValueId find_value(const Model& model, std::string_view name);

/// People paste names as `opgraft show` prints them.
std::string_view without_backticks(std::string_view name);

}  // namespace opgraft::rt
