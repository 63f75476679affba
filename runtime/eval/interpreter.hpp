#pragma once

#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// The deepest that evaluation may nest, counting each expression inside another and each call.
constexpr int kMaxEvaluationDepth = 5000;

/// The variables of one rule, call or graph, by slot.
using Frame = std::vector<Object>;

/// What an `error` statement throws.
class RuleError : public Error {
 public:
  using Error::Error;
};

/// What a type rule throws when its op's inputs cannot be right.
struct Contradiction {
  std::string message;
};

/// Counts one level of evaluation.
class Nesting {
 public:
  explicit Nesting(Session& session) : session_(session) {
    if (session.depth >= kMaxEvaluationDepth) too_deep();
    ++session.depth;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --session_.depth; }

 private:
  [[noreturn]] static void too_deep();

  Session& session_;
};

/// A mistake throws `Error` with its place. If `expr` calls an op that may have any number of outputs, and `outputs`
/// is not 0, it gets that many.
Object evaluate(Session& session, const lang::Expr& expr, Frame& frame, size_t outputs = 0);

/// The truth of a `where`; none if it is undecided.
std::optional<bool> run_where(Session& session, const lang::Statement& statement, Frame& frame);
void run_let(Session& session, const lang::Statement& statement, Frame& frame);
[[noreturn]] void run_error(Session& session, const lang::Statement& statement, Frame& frame);

/// Runs the statements of a function or a type rule and gives what they emit. A `where` that does not hold makes a
/// function unknown. In a type rule a false one is a `Contradiction`, and an undecided one passes.
Object run_block(Session& session, const std::vector<lang::Statement>& statements, Frame& frame, bool is_type_rule);

/// Runs `action`, turning a `Fault` into an `Error` at `span`.
template <typename Action>
auto at(lang::Span span, const Action& action) {
  try {
    return action();
  } catch (Fault& fault) {
    lang::fail(span, std::move(fault.message), std::move(fault.hint));
  }
}

}  // namespace opgraft::rt
