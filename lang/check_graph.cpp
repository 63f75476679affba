// Checks `graph` items, the graphs of tests, and bodies.
#include <fmt/core.h>

#include "lang/checker.hpp"

namespace opgraft::lang {

void check_graph_statement(Scope& scope, Statement& statement) {
  if (statement.kind == Statement::Kind::Where || statement.kind == Statement::Kind::Error) {
    scope.checker.report(statement.span, "a graph holds only `let`, `output` and `emit`");
  }
  check_statement(scope, statement);
}

void report_notes(Checker& checker, Span span) {
  checker.report(span, "notes belong on a literal line of a .graph file", "`opgraft show --brief` leaves them out");
}

void check_graph(Scope& scope, GraphItem& graph) {
  Checker& checker = scope.checker;
  if (!graph.attributes.empty()) checker.report(graph.attributes[0].name.span, "only a function has parameters");
  if (!graph.notes.empty()) report_notes(checker, graph.notes[0].span);
  for (const OpsetImport& opset : graph.opsets) {
    if (!opset.notes.empty()) report_notes(checker, opset.notes[0].span);
  }
  for (Parameter& input : graph.inputs) {
    if (input.type) check_expression(scope, *input.type);
    if (input.fallback) check_expression(scope, *input.fallback);
    if (input.optional || input.variadic) checker.report(input.name.span, "a graph's input is one name with its type");
  }
  // The inputs have consecutive slots.
  const size_t outer = scope.variables().size();
  graph.first_input_slot = scope.frame_size;
  for (const Parameter& input : graph.inputs) {
    const Scope::Variable* other = scope.peek(input.name.text);
    if (other != nullptr && other->slot >= graph.first_input_slot) {
      checker.report(input.name.span, fmt::format("two inputs are called `{}`", input.name.text));
    }
    scope.bind(input.name);
  }
  for (Statement& statement : graph.statements) check_graph_statement(scope, statement);
  scope.close(outer);
}

}  // namespace opgraft::lang
