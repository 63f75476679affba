#pragma once

#include "runtime/eval/operands.hpp"
#include "runtime/rewrite/match.hpp"
#include "runtime/support/function_ref.hpp"

namespace opgraft::rt {

/// A commutative op's inputs are tried in every order up to this many, and as written beyond.
constexpr uint32_t kMaxCommutedInputs = 4;
/// In `*[P for x in xs]`, items past this many keep the first way in which they match, which bounds the stack.
constexpr size_t kMaxRevisitedItems = 32;

/// Whether a number, as it is stored, is a `Number` pattern's.
bool is_number(Session& session, const lang::Pattern& pattern, const Object& number);

/// Matches patterns by backtracking. Each step is handed the rest of the job as `next`, and tries its next
/// possibility when that fails. A step that returns false has left the match as it found it.
class Matcher {
 public:
  using Next = FunctionRef<bool()>;

  Matcher(Session& session, Match& match, Observer* listener)
      : session_(session), model_(session.model), match_(match), listener_(listener) {}

  /// Starts a new match in `graph`.
  void reset(const lang::Rule* rule, size_t frame_size, GraphId graph);
  bool match_root(const lang::Pattern& pattern, NodeId node, Next next);
  /// If `anywhere`, as for a test's `expect`, any value may be shared and an op stands for any of its outputs.
  bool match_value(const lang::Pattern& pattern, const Object& value, bool anywhere, Next next);
  /// Tells the listener, and returns false.
  bool miss(Miss::Reason reason, lang::Span span, NodeId node = {}, const Object& found = {},
            const lang::Pattern* pattern = nullptr);

 private:
  /// What a pattern is matched against.
  struct Subject {
    Object object;
    /// The node that it is an operand of, if it is one.
    View view;
    uint32_t operand = 0;
    /// Set for a root, which is a node and not one of its values.
    NodeId root;
    bool shared = false;
    /// `none` is a value like any other here.
    bool may_be_none = false;

    Subject with(Object other) const {
      return {.object = std::move(other), .shared = shared, .may_be_none = may_be_none};
    }
  };
  struct Operands;

  bool match(const lang::Pattern& pattern, const Subject& subject, Next next);
  bool differs(const lang::Pattern& pattern, const Subject& subject);
  bool bind(uint32_t slot, Object object, Next next);
  void undo(size_t bindings, size_t parts);
  Object seen(const Subject& subject);
  Object number_in(const lang::Pattern& pattern, const Subject& subject);
  bool could_enlarge(const Subject& subject, const Tensor& constant);
  bool is_same(const lang::Pattern& pattern, const Object& bound, const Subject& subject);
  bool match_variable(const lang::Pattern& pattern, const Subject& subject, Next next);
  bool match_all(std::span<const lang::Pattern> patterns, const Subject& subject, Next next);
  bool match_type(const lang::Pattern& pattern, const Subject& subject, Next next);
  bool match_list(const lang::Pattern& pattern, const Subject& subject, Next next);
  bool match_items(std::span<const lang::Pattern> patterns, std::span<const Object> items, const Subject& list,
                   Next next);
  bool match_each(const lang::Pattern& pattern, const Subject& list, std::vector<Object>& found, Next next);
  bool match_op(const lang::Pattern& pattern, const Subject& subject, Next next);
  bool has_only_what_is_mentioned(const lang::Pattern& pattern, const Operands& operands);
  std::optional<uint32_t> named_outputs(const lang::Pattern& pattern, const Subject& subject, NodeId node);
  bool match_outputs(const lang::Pattern& pattern, const Operands& operands, uint32_t count, Next next);
  bool match_in_any_order(const lang::Pattern& pattern, Operands& operands, Next next);
  bool match_operands(const lang::Pattern& pattern, const Operands& operands, size_t child, Next next);
  bool match_attributes(const lang::Pattern& pattern, const Operands& operands, Next next);
  Subject positional(const Operands& operands, uint32_t position);

  Session& session_;
  Model& model_;
  Match& match_;
  Observer* listener_;
  GraphId graph_;
  bool anywhere_ = false;
  /// Each slot that was set, with what it held before.
  std::vector<std::pair<uint32_t, Object>> trail_;
};

}  // namespace opgraft::rt
