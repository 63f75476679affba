#include "runtime/rewrite/run_test.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/build.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/rewrite/driver.hpp"
#include "runtime/rewrite/lowering.hpp"
#include "runtime/rewrite/verify/verifier.hpp"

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

class TestRun {
 public:
  TestRun(const lang::Program& program, const Natives& natives, const lang::Test& test, uint64_t seed,
          const std::function<std::string(Model&)>& show)
      : test_(test),
        item_(*test.item),
        seed_(seed),
        show_(show),
        session_(program, natives, model_),
        evaluator_(session_, lower_compound_ops),
        verifier_(evaluator_, {.seed = seed}) {}

  /// Throws `Error` if it fails. Returns why the graphs were not compared, or "".
  std::string run() {
    build_model(session_, *test_.graph);
    if (item_.expect == Expect::Error) {
      expect_error();
      return {};
    }
    const std::vector<Port> inputs = model_[Model::kMain].inputs;
    const size_t changes = apply(&verifier_);
    std::string not_compared = changes == 0 ? "" : compare();
    if (item_.expect == Expect::Unchanged) {
      if (changes != 0) fail("the graph changed");
    } else if (!has_expected_outputs(session_, test_, inputs)) {
      fail(changes == 0 ? "nothing fired, and the graph is not the expected one"
                        : "the result is not the expected one");
    }
    return not_compared;
  }

 private:
  size_t apply(Observer* observer) {
    const size_t changes = Driver(session_, {.observer = observer, .is_strict = true}).run(test_.steps);
    infer_all(session_);
    return changes;
  }

  void expect_error() {
    try {
      apply(nullptr);
    } catch (const Error& error) {
      for (const Diagnostic& diagnostic : error.diagnostics()) {
        if (diagnostic.message.find(item_.expected.text) != std::string::npos) return;
      }
      throw;
    }
    fail("expected an error, but there was none");
  }

  /// This also covers what passes and moves to another opset do, and what rules do together.
  std::string compare() {
    const Verifier::Counts& counts = verifier_.counts();
    if (counts.changes_results)
      return counts.unchecked.empty() ? kChangesInterface : counts.unchecked.begin()->first.second;
    Model original;
    Session session(session_.program, session_.natives, original);
    build_model(session, *test_.graph);
    const std::vector<NodeId> nodes = infer_all(session);
    const Subgraph before = whole(original);
    const Subgraph after = whole(model_);
    if (before.inputs.size() != after.inputs.size() || before.outputs.size() != after.outputs.size())
      return kChangesInterface;
    const Verdict verdict = check_equivalence(
        evaluator_, before, after,
        {.seed = seed_, .count = kKindsOfTrial, .slack = counts.slack, .landmarks = landmarks_of(session, nodes)});
    if (verdict.kind == Verdict::Kind::Different) fail("the graph gives other results than it did:\n" + verdict.text);
    return verdict.text;
  }

  [[noreturn]] void fail(std::string message) {
    lang::fail(item_.expected.span.source != nullptr ? item_.expected.span : item_.name.span, std::move(message),
               "the result is\n" + show_(model_));
  }

  const lang::Test& test_;
  const lang::TestItem& item_;
  uint64_t seed_;
  const std::function<std::string(Model&)>& show_;
  Model model_;
  Session session_;
  Evaluator evaluator_;
  Verifier verifier_;
};

}  // namespace

TestOutcome run_test(const lang::Program& program, const Natives& natives, const lang::Test& test, uint64_t seed,
                     const std::function<std::string(Model&)>& show) {
  try {
    return {{}, TestRun(program, natives, test, seed, show).run()};
  } catch (const Mismatch& mismatch) {
    std::vector<Diagnostic> failures = mismatch.diagnostics();
    failures.back().hint = "if that is meant, write `rule NAME changes_results { .. }`";
    return {std::move(failures), {}};
  } catch (const Error& error) {
    return {error.diagnostics(), {}};
  }
}

}  // namespace opgraft::rt
