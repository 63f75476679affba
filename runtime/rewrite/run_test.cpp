#include "runtime/rewrite/run_test.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/build.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/rewrite/driver.hpp"

namespace opgraft::rt {
namespace {

using Expect = lang::TestItem::Expect;

/// A list has a pattern for each output. One pattern for several outputs is of the node that gives them all, in order.
bool has_expected_outputs(Session& session, const lang::Test& test, std::span<const Port> inputs) {
  const Model& model = session.model;
  const std::vector<ValueId> outputs = model.inputs(model[Model::kMain].sink);
  if (outputs.empty()) return false;
  Object subject = Object::value(outputs[0]);
  if (outputs.size() > 1 && test.expected.kind == lang::Pattern::Kind::List) {
    std::vector<Object> all(outputs.size());
    std::transform(outputs.begin(), outputs.end(), all.begin(), [](ValueId value) { return Object::value(value); });
    subject = Object::list(std::move(all));
  } else if (outputs.size() > 1) {
    const NodeId node = model[outputs[0]].producer;
    if (!node) return false;
    std::vector<ValueId> given(model.outputs(node).begin(), model.outputs(node).end());
    std::erase(given, ValueId{});
    if (given != outputs) return false;
  }
  Match match;
  Matcher matcher(session, match, nullptr);
  matcher.reset(nullptr, test.frame_size, Model::kMain);
  for (size_t i = 0; i < inputs.size(); ++i) match.frame[i] = Object::value(inputs[i].value);
  session.reset_steps();
  return at(test.expected.span, [&] { return matcher.match_value(test.expected, subject, true, [] { return true; }); });
}

}  // namespace

std::vector<Diagnostic> run_test(const lang::Program& program, const Natives& natives, const lang::Test& test,
                                 const std::function<std::string(Model&)>& show) {
  const lang::TestItem& item = *test.item;
  const lang::Span span = item.expected.span.source != nullptr ? item.expected.span : item.name.span;
  Model model;
  Session session(program, natives, model);
  const auto failure = [&](std::string message) {
    return std::vector{lang::diagnose(span, std::move(message), "the result is\n" + show(model))};
  };
  bool is_built = false;
  try {
    build_model(session, *test.graph);
    is_built = true;
    const std::vector<Port> inputs = model[Model::kMain].inputs;
    const size_t changes = Driver(session, {.is_strict = true}).run(test.steps);
    infer_all(session);
    if (item.expect == Expect::Error) return failure("expected an error, but there was none");
    if (item.expect == Expect::Unchanged)
      return changes == 0 ? std::vector<Diagnostic>() : failure("the graph changed");
    if (has_expected_outputs(session, test, inputs)) return {};
    return failure(changes == 0 ? "nothing fired, and the graph is not the expected one"
                                : "the result is not the expected one");
  } catch (const Error& error) {
    const auto has_text = [&](const Diagnostic& d) { return d.message.find(item.expected.text) != std::string::npos; };
    const std::vector<Diagnostic>& all = error.diagnostics();
    return is_built && item.expect == Expect::Error && std::any_of(all.begin(), all.end(), has_text)
               ? std::vector<Diagnostic>()
               : all;
  }
}

}  // namespace opgraft::rt
