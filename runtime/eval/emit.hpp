#pragma once

#include <string>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// An op with its operands, before an opset decides which are inputs and which attributes.
struct OpCall {
  /// With these positional operands.
  OpCall(const lang::OpFamily& family, std::vector<Object> inputs);

  /// Adds what `**attrs` holds, but for the operands that are given already.
  void add_attributes(const Object& bag);

  const lang::OpFamily* family;
  /// One for each of the family's operands.
  std::vector<Object> operands;
  /// Attributes that the table does not know, passed on as they are.
  std::vector<std::pair<std::string, Object>> extra;
  /// For an op that may have any number of outputs; 0 leaves it to the type rule.
  size_t outputs = 0;
};

/// Builds the op at the session's site, as the model's opsets spell it, and infers its types; or computes it, if the
/// site does and its inputs are constant. Gives its output, or a list if the op has several.
/// If the model cannot hold it, gives unknown and sets `Session::refusal`.
Object emit_op(Session& session, OpCall call, lang::Span span);

/// The session's site. Throws a `Fault` where there is none.
Site& site_of(Session& session);

/// A graph value as it is; data as a new constant of `dtype` at the site. None if that type cannot hold it.
ValueId materialise(Session& session, const Object& object, DType dtype);

/// "HardSwish is not in opset 13".
std::string describe(const Session& session, const Refusal& refusal);

/// Drops the optional outputs of a new node that nothing reads.
void trim_outputs(Session& session, NodeId node);

/// Makes the model import the domain of a new node, if it does not yet.
void import_domain(Session& session, NodeId node);

/// Throws `Fault` if a new node takes bodies past `kMaxBodyNesting`.
void check_nesting(const Model& model, NodeId node);

}  // namespace opgraft::rt
