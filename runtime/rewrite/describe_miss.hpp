#pragma once

#include "runtime/rewrite/match.hpp"

namespace opgraft::rt {

/// A miss in words, with the part of the rule that it is about.
struct MissReport {
  lang::Span span;
  std::string message;
  /// How to change the rule, if there is a usual way.
  std::string advice;
};

/// To be called while the match is as it was at the miss.
MissReport describe_miss(Session& session, const Match& match, const Miss& miss);

/// What a value is, for a person: `2`, `[0, 1]`, `Relu ('r1')`, `the input 'x'`.
std::string describe_found(Session& session, const Object& object);

/// The name by which users find a node: its own, or else that of its first result.
std::string label_of(const Model& model, NodeId node);

}  // namespace opgraft::rt
