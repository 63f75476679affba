#include "runtime/rewrite/verify/mutate.hpp"

#include <fmt/core.h>

#include "lang/quote.hpp"
#include "runtime/eval/build.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/rewrite/driver.hpp"
#include "runtime/rewrite/lowering.hpp"
#include "runtime/rewrite/verify/vary.hpp"
#include "runtime/rewrite/verify/verifier.hpp"
#include "runtime/support/dice.hpp"

namespace opgraft::rt {
namespace {

using Seeds = std::vector<uint64_t>;

constexpr size_t kMostChanges = 3;

std::string text_of(const std::vector<lang::StepSyntax>& steps) {
  std::string text;
  for (const lang::StepSyntax& step : steps) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", step.name.span.text());
    if (step.kind == lang::StepSyntax::Kind::Opset) text += fmt::format(" {}", step.version);
    if (step.kind != lang::StepSyntax::Kind::Named) text += fmt::format(" {{ {} }}", text_of(step.steps));
  }
  return text;
}

/// A model of its own, with a session at work on it.
struct Workspace {
  Workspace(const lang::Program& program, const Natives& natives) : session(program, natives, model) {}

  Model model;
  Session session;
};

class Hunter {
 public:
  Hunter(const lang::Program& program, const Natives& natives, const lang::Test& test, uint64_t seed)
      : program_(program),
        natives_(natives),
        test_(test),
        seed_(seed),
        base_(program, natives),
        evaluator_(base_.session, lower_compound_ops) {}

  Hunt run(size_t count, const std::function<std::string(Model&)>& show) {
    build_model(base_.session, *test_.graph);
    infer_all(base_.session);
    Hunt hunt;
    if (!can_run(base_.model)) return hunt;
    Dice dice(mix(seed_, hash_bytes(test_.item->name.text)));
    for (size_t i = 0; i < count; ++i) {
      Seeds seeds;
      while (seeds.empty() || (seeds.size() < kMostChanges && dice.one_in(2))) seeds.push_back(dice.below(SIZE_MAX));
      hunt.failures = failures_on(seeds, hunt.checked);
      if (hunt.failures.empty()) continue;
      drop_needless_changes(seeds, hunt.failures);
      hunt.counterexample = as_test(seeds, show);
      break;
    }
    return hunt;
  }

 private:
  bool can_run(const Model& model) {
    return check_equivalence(evaluator_, whole(model), whole(model), {.seed = seed_}).kind == Verdict::Kind::Same;
  }

  /// The kernels accept less than the op table does, and a rule owes nothing to a graph that cannot run.
  bool is_valid(const Seeds& seeds) {
    Workspace space(program_, natives_);
    return build_variation(space.session, *test_.graph, seeds) && can_run(space.model);
  }

  std::vector<Diagnostic> failures_on(const Seeds& seeds, size_t& checked) {
    Workspace space(program_, natives_);
    if (!build_variation(space.session, *test_.graph, seeds)) return {};
    Verifier verifier(evaluator_, {.seed = seed_, .rounds = 1, .with_empty = true});
    try {
      Driver(space.session, {.observer = &verifier, .is_strict = true}).run(test_.steps);
      checked += verifier.counts().checked > 0 ? 1 : 0;
    } catch (const Mismatch& mismatch) {
      if (is_valid(seeds)) return mismatch.diagnostics();
    } catch (const RuleError&) {
      return {};
    } catch (const Error& error) {
      // An error without a place in a rules file is a refusal, as of a move to another opset.
      if (error.diagnostics().front().line != 0 && is_valid(seeds)) return error.diagnostics();
    }
    return {};
  }

  void drop_needless_changes(Seeds& seeds, std::vector<Diagnostic>& failures) {
    size_t uncounted = 0;
    for (size_t i = seeds.size(); i-- > 0;) {
      Seeds fewer = seeds;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(i));
      if (std::vector<Diagnostic> found = failures_on(fewer, uncounted); !found.empty()) {
        seeds = std::move(fewer);
        failures = std::move(found);
      }
    }
  }

  /// It expects what a `where` would bring about, so it fails until the rule is mended.
  std::string as_test(const Seeds& seeds, const std::function<std::string(Model&)>& show) {
    Workspace space(program_, natives_);
    const std::string changes = build_variation(space.session, *test_.graph, seeds).value_or("");
    const std::string graph = show(space.model);
    std::string given;
    for (const char letter : graph.substr(graph.find('('))) given += letter == '\n' ? "\n  " : std::string(1, letter);
    return fmt::format("test {} {{\n  given {}\n  apply {}\n  expect unchanged\n}}\n",
                       lang::quote(fmt::format("{}, with {}", test_.item->name.text, changes)), given,
                       text_of(test_.item->steps));
  }

  const lang::Program& program_;
  const Natives& natives_;
  const lang::Test& test_;
  uint64_t seed_;
  Workspace base_;
  Evaluator evaluator_;
};

}  // namespace

Hunt hunt_counterexample(const lang::Program& program, const Natives& natives, const lang::Test& test, uint64_t seed,
                         size_t count, const std::function<std::string(Model&)>& show) {
  return Hunter(program, natives, test, seed).run(count, show);
}

}  // namespace opgraft::rt
