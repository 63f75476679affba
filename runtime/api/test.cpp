#include "opgraft/test.hpp"

#include "runtime/api/compiled_rules.hpp"
#include "runtime/api/handles.hpp"
#include "runtime/formats/text.hpp"
#include "runtime/rewrite/run_test.hpp"
#include "runtime/rewrite/verify/mutate.hpp"

namespace opgraft {
namespace {

std::function<std::string(rt::Model&)> printer(rt::ShowOptions options) {
  return [options](rt::Model& model) {
    std::string text = rt::show_text(model, options);
    text.pop_back();
    return text;
  };
}

TestResult run(const CompiledRules& rules, const lang::Test& test, const TestOptions& options) {
  const lang::Name& name = test.item->name;
  rt::TestOutcome outcome =
      rt::run_test(rules.program(), rules.natives(), test, options.seed, printer({.types = true}));
  TestResult result{std::string(name.text), lang::diagnose(name.span, "").line, std::move(outcome.failures),
                    std::move(outcome.not_compared)};
  if (options.mutants == 0 || !result.failures.empty() || test.item->expect == lang::TestItem::Expect::Error)
    return result;
  rt::Hunt hunt = rt::hunt_counterexample(rules.program(), rules.natives(), test, options.seed, options.mutants,
                                          printer({.complete = true}));
  result.mutants = hunt.checked;
  result.failures = std::move(hunt.failures);
  result.counterexample = std::move(hunt.counterexample);
  return result;
}

}  // namespace

std::vector<TestResult> run_tests(const std::string& file, const TestOptions& options) {
  lang::Request request = request_for({file});
  request.library_tests = true;
  const CompiledRules rules(std::move(request), with_standard_natives(options.natives));
  std::vector<TestResult> results;
  for (const lang::Test& test : rules.program().roots[0]->tests) results.push_back(run(rules, test, options));
  return results;
}

}  // namespace opgraft
