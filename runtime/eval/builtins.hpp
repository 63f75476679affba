#pragma once

#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// On numbers, strings and lists.
std::vector<Builtin> data_builtins();
/// That look at the graph or add to it.
std::vector<Builtin> graph_builtins();
/// That type rules need.
std::vector<Builtin> type_builtins();

}  // namespace opgraft::rt
