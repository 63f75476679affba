#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::inspect {

/// The most elements of a constant that are written out.
constexpr int64_t kMostWrittenElements = 8;

/// A node as a rule would call it: in no particular opset, and without what is at its default.
struct Call {
  struct Argument {
    /// Empty for an input of an op that has no declaration.
    std::string_view name;
    /// A graph value, a tensor or data.
    rt::Object object;
    bool is_positional = false;
  };

  std::string op;
  /// Null if the op has no declaration.
  const lang::OpVersion* version = nullptr;
  std::vector<Argument> arguments;
};

Call call_of(rt::Session& session, rt::NodeId node);

/// Data, or a constant of rank 0 or 1 with few elements, as the language writes it. None for anything else.
std::optional<std::string> literal_of(rt::Session& session, const rt::Object& object);

}  // namespace opgraft::inspect
