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

inline std::vector<Builtin> all_builtins() {
  std::vector<Builtin> all;
  for (const auto table : {data_builtins, graph_builtins, type_builtins}) {
    for (Builtin& builtin : table()) all.push_back(std::move(builtin));
  }
  return all;
}

}  // namespace opgraft::rt
