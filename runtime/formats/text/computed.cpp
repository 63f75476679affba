#include "runtime/formats/text/computed.hpp"

#include <algorithm>
#include <utility>

#include "lang/stdlib.hpp"
#include "runtime/eval/build.hpp"
#include "runtime/eval/builtins.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/eval/infer.hpp"

namespace opgraft::rt::text {

using lang::Expr;

lang::Request request_for_tables(std::span<const Builtin> builtins) {
  lang::Request request{.domains = lang::domains_with_tables()};
  for (const Builtin& builtin : builtins) request.functions.push_back(builtin.signature);
  return request;
}

Computer::Computer(Model& model, Names& names)
    : model_(model),
      names_(names),
      natives_{all_builtins()},
      request_(request_for_tables(natives_.functions)),
      program_(lang::compile(request_)),
      module_{std::make_unique<lang::File>()},
      checker_(request_, *program_),
      session_(*program_, natives_, model) {
  checker_.declare_items(module_);
}

void Computer::bind_mentioned(const Expr& expr, lang::Scope& scope, Frame& frame) {
  if (expr.kind == Expr::Kind::Name && scope.peek(expr.text) == nullptr) {
    if (const Object* object = names_.find(expr.text)) {
      scope.bind({expr.text, expr.span});
      frame.push_back(*object);
    }
  }
  for (const Expr& child : expr.children) bind_mentioned(child, scope, frame);
  if (!expr.body) return;
  for (const lang::Statement& statement : expr.body->statements) bind_mentioned(statement.value, scope, frame);
}

template <typename Check, typename Run>
void Computer::compile_and_run(std::initializer_list<const Expr*> parts, Check check, Run run) {
  lang::Scope scope(checker_, module_);
  scope.in_graph = true;
  Frame frame;
  for (const Expr* part : parts) bind_mentioned(*part, scope, frame);
  const size_t families = ops().families().size();
  check(scope);
  if (!checker_.diagnostics.empty()) throw Error(std::exchange(checker_.diagnostics, {}));
  if (ops().families().size() != families) forget_ops();
  frame.resize(scope.frame_size);

  // A bare number takes its type from the values beside it.
  while (next_untyped_.index < model_.node_count()) {
    const NodeId node{next_untyped_.index++};
    if (model_[node].alive && model_[node].op != Model::kSink) infer(session_, node);
  }
  Site site{.graph = names_.graph()};
  const Override at_site(session_.site, &site);
  session_.reset_steps();
  at((*parts.begin())->span, [&] { run(frame); });
  for (NodeId node = next_untyped_; node.index < model_.node_count(); ++node.index) {
    if (!model_[node].alive || model_[node].op == Model::kSink) continue;
    import_domain(session_, node);
    computed_.push_back(node);
  }
}

TypeId Computer::type(Expr& expr) {
  TypeId type;
  compile_and_run(
      {&expr}, [&](lang::Scope& scope) { lang::check_expression(scope, expr); },
      [&](Frame& frame) { type = declared_type(model_, evaluate(session_, expr, frame)); });
  return type;
}

std::optional<Tensor> Computer::tensor(TypeId type, Expr& elements) {
  std::optional<Tensor> tensor;
  compile_and_run(
      {&elements}, [&](lang::Scope& scope) { lang::check_expression(scope, elements); },
      [&](Frame& frame) { tensor = typed_tensor(session_, evaluate(session_, elements, frame), model_.types[type]); });
  return tensor;
}

void Computer::keep_targets(const Expr& target, const Frame& frame) {
  if (target.kind == Expr::Kind::Name && target.text != "_") names_.bind(target.text, frame[target.meaning.index]);
  for (const Expr& child : target.children) keep_targets(child, frame);
}

void Computer::run(lang::Statement& statement) {
  compile_and_run(
      {&statement.value, &statement.target, statement.type ? &*statement.type : &statement.value},
      [&](lang::Scope& scope) { lang::check_graph_statement(scope, statement); },
      [&](Frame& frame) {
        build_statement(session_, statement, frame);
        if (statement.kind == lang::Statement::Kind::Let) keep_targets(statement.target, frame);
      });
}

void Computer::finish() {
  for (const NodeId node : computed_) trim_outputs(session_, node);
  const std::vector<Port>& outputs = model_[Model::kMain].outputs;
  const auto is_bare = [](const Port& port) { return port.type == TypePool::kUnknown && !port.notes; };
  if (names_.read_ahead()) session_.sorted_nodes();
  if (std::none_of(outputs.begin(), outputs.end(), is_bare)) return;
  try {
    infer_all(session_);
  } catch (const Error&) {
    // As in any format, a model whose types are wrong still opens. Whatever needs them reports the node.
    for (NodeId node{0}; node.index < model_.node_count(); ++node.index) model_[node].typed = false;
  }
}

}  // namespace opgraft::rt::text
