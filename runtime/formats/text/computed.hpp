#pragma once

#include <memory>
#include <vector>

#include "lang/checker.hpp"
#include "runtime/eval/interpreter.hpp"
#include "runtime/formats/text/names.hpp"

namespace opgraft::rt::text {

/// Checks and runs the parts of a text that are not literal: nested calls, arithmetic, `random`. Each is compiled
/// alone, with the names that it mentions, so the lines that are literal cost nothing here.
class Computer {
 public:
  Computer(Model& model, Names& names);

  const lang::OpTable& ops() const { return program_->ops; }

  TypeId type(lang::Expr& expr);
  /// None if it does not fit the type.
  std::optional<Tensor> tensor(TypeId type, lang::Expr& elements);
  void run(lang::Statement& statement);

  /// To be called after changing the model's imports.
  void forget_ops() { session_.forget_ops(); }
  /// Drops the unread outputs of the nodes that were computed, refuses a cycle that has no delay, and
  /// infers the types of outputs that declare none.
  void finish();

 private:
  template <typename Check, typename Run>
  void compile_and_run(std::initializer_list<const lang::Expr*> parts, Check check, Run run);
  void bind_mentioned(const lang::Expr& expr, lang::Scope& scope, Frame& frame);
  void keep_targets(const lang::Expr& target, const Frame& frame);

  Model& model_;
  Names& names_;
  Natives natives_;
  lang::Request request_;
  std::unique_ptr<lang::Program> program_;
  lang::Module module_;
  lang::Checker checker_;
  Session session_;
  /// Nodes from here on have not had their types inferred.
  NodeId next_untyped_{0};
  std::vector<NodeId> computed_;
};

/// For every op table of the standard library, and nothing else.
lang::Request request_for_tables(std::span<const Builtin> builtins);

}  // namespace opgraft::rt::text
