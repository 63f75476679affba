#include "runtime/rewrite/natives.hpp"

#include "runtime/eval/builtins.hpp"

namespace opgraft::rt {

const Natives& standard_natives() {
  static const Natives natives = [] {
    Natives all;
    for (const auto table : {data_builtins, graph_builtins, type_builtins}) {
      for (Builtin& builtin : table()) all.functions.push_back(std::move(builtin));
    }
    return all;
  }();
  return natives;
}

void declare_natives(const Natives& natives, lang::Request& request) {
  for (const Builtin& builtin : natives.functions) request.functions.push_back(builtin.signature);
  for (const Pass& pass : natives.passes) request.passes.push_back(pass.name);
}

}  // namespace opgraft::rt
