#include <fmt/core.h>

#include "lang/checker.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

void check_function(Checker& checker, const Module& module, FunctionItem& item) {
  Scope scope(checker, module);
  for (Parameter& parameter : item.parameters) {
    if (scope.peek(parameter.name.text) != nullptr && parameter.name.text != "_") {
      checker.report(parameter.name.span, fmt::format("two parameters are called `{}`", parameter.name.text));
    }
    if (parameter.variadic && &parameter != &item.parameters.back()) {
      checker.report(parameter.name.span, "only the last parameter can take the rest");
    }
    if (parameter.type) checker.report(parameter.type->span, "a function's parameters have no types");
    scope.bind(parameter.name);
  }
  for (Parameter& parameter : item.parameters) {
    if (parameter.fallback) check_expression(scope, *parameter.fallback);
  }
  check_block(scope, item.statements, item);
  scope.close();
  item.frame_size = scope.frame_size;
}

void check_whole_graph(Checker& checker, const Module& module, GraphItem& graph) {
  Scope scope(checker, module);
  scope.in_graph = true;
  check_graph(scope, graph);
  graph.frame_size = scope.frame_size;
}

void check_test(Checker& checker, Module& module, TestItem& item) {
  constexpr auto kGraphs = Checker::Symbol::Space::Graph;
  Test test{.item = &item, .graph = &item.given, .steps = check_steps(checker, module, item.steps)};
  if (!item.given_name) {
    check_whole_graph(checker, module, item.given);
  } else if (const Checker::Symbol* symbol = checker.find(module, kGraphs, *item.given_name)) {
    test.graph = symbol->graph;
    if (!checker.wants_tests(*symbol->module)) {
      check_whole_graph(checker, *symbol->module, const_cast<GraphItem&>(*symbol->graph));
    }
  } else {
    checker.report(item.given_name->span, fmt::format("unknown graph `{}`", item.given_name->text),
                   did_you_mean(item.given_name->text, checker.visible_names(module, kGraphs)));
  }
  if (item.expect == TestItem::Expect::Pattern) {
    Scope scope(checker, module);
    for (const Parameter& input : test.graph->inputs) scope.bind(input.name);
    test.expected = check_pattern(scope, item.expected);
    test.frame_size = scope.frame_size;
  }
  module.tests.push_back(std::move(test));
}

void check_module(Checker& checker, Module& module) {
  File& file = *module.file;
  for (FunctionItem& item : file.functions) check_function(checker, module, item);
  for (const PatternItem& item : file.patterns) check_pattern_item(checker, module, item);
  for (const RuleItem& item : file.rules) check_rule(checker, module, item);
  for (const PipelineItem& item : file.pipelines) check_steps(checker, module, item.steps);
  module.main = main_step(checker, module);
  if (!checker.wants_tests(module)) return;
  for (GraphItem& item : file.graphs) check_whole_graph(checker, module, item);
  for (TestItem& item : file.tests) check_test(checker, module, item);
}

}  // namespace

std::unique_ptr<Program> compile(const Request& request) {
  auto program = std::make_unique<Program>();
  Checker checker(request, *program);
  load_modules(checker);
  // Checking without the items that did not parse would only report that their names are unknown.
  checker.stop_on_errors();
  for (const auto& module : program->modules) checker.declare_items(*module);
  declare_ops(checker);
  for (const auto& module : program->modules) check_module(checker, *module);
  checker.stop_on_errors();
  return program;
}

}  // namespace opgraft::lang
