#include "opgraft/test.hpp"

#include "runtime/api/compiled_rules.hpp"
#include "runtime/formats/text.hpp"
#include "runtime/rewrite/natives.hpp"
#include "runtime/rewrite/run_test.hpp"

namespace opgraft {

std::vector<TestResult> run_tests(const std::string& file, const TestOptions& options) {
  lang::Request request = request_for({file});
  request.library_tests = true;
  const CompiledRules rules(std::move(request), rt::standard_natives());
  const auto show = [](rt::Model& model) {
    std::string text = rt::show_text(model, {.types = true});
    text.pop_back();
    return text;
  };
  std::vector<TestResult> results;
  for (const lang::Test& test : rules.program().roots[0]->tests) {
    const lang::Name& name = test.item->name;
    auto [failures, not_compared] = rt::run_test(rules.program(), rules.natives(), test, options.seed, show);
    results.push_back(
        {std::string(name.text), lang::diagnose(name.span, "").line, std::move(failures), std::move(not_compared)});
  }
  return results;
}

}  // namespace opgraft
