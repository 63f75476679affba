// Turns pipelines into trees of steps, with the pipelines that they name written out.
#include <fmt/core.h>

#include <algorithm>

#include "lang/checker.hpp"
#include "lang/parser.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

constexpr auto kSteps = Checker::Symbol::Space::Step;

/// `hsigmoid`, of `std/hsigmoid` or `../hsigmoid.rules`.
std::string_view stem_of(const Module& module) {
  std::string_view path = module.path();
  path.remove_prefix(path.rfind('/') + 1);
  return path.substr(0, path.rfind(".rules"));
}

/// Adds a step to a repeat. Rules that stand together there become one set, which one sweep tries at each node.
void add_repeated(Step& repeat, Step step) {
  const bool is_one_set =
      step.kind == Step::Kind::Repeat && step.steps.size() == 1 && step.steps[0].kind == Step::Kind::Sweep;
  if (step.kind == Step::Kind::Sequence || is_one_set) {
    for (Step& inner : step.steps) add_repeated(repeat, std::move(inner));
  } else if (step.kind == Step::Kind::Sweep && !repeat.steps.empty() && repeat.steps.back().kind == Step::Kind::Sweep) {
    std::vector<const Rule*>& rules = repeat.steps.back().rules;
    rules.insert(rules.end(), step.rules.begin(), step.rules.end());
  } else {
    repeat.steps.push_back(std::move(step));
  }
}

Step sweep_of(const Module& module, const RuleItem* only) {
  Step sweep{.kind = Step::Kind::Sweep};
  for (const Rule& rule : module.rules) {
    if (only == nullptr || rule.item == only) sweep.rules.push_back(&rule);
  }
  return sweep;
}

class StepChecker {
 public:
  explicit StepChecker(Checker& checker) : checker_(checker) {}

  Step check(const Module& module, const std::vector<StepSyntax>& steps, Step group = {}) {
    for (const StepSyntax& syntax : steps) {
      if (++count_ > kMaxPipelineSteps || depth_ > kMaxSyntaxDepth) {
        if (!std::exchange(too_large_, true))
          checker_.report(syntax.name.span, "written out, this pipeline is too large");
        break;
      }
      ++depth_;
      Step step = check(module, syntax);
      --depth_;
      step.span = syntax.name.span;
      group.kind == Step::Kind::Sequence ? group.steps.push_back(std::move(step))
                                         : add_repeated(group, std::move(step));
    }
    return group;
  }

  Step main_of(const Module& module) {
    for (const PipelineItem& item : module.file->pipelines) {
      if (item.name.text == "main") return pipeline(module, item, item.name);
    }
    return {.kind = Step::Kind::Repeat, .steps = {sweep_of(module, nullptr)}};
  }

 private:
  Step check(const Module& module, const StepSyntax& syntax) {
    if (syntax.kind == StepSyntax::Kind::Named) return named(module, syntax.name);
    const Step::Kind kind = syntax.kind == StepSyntax::Kind::Repeat ? Step::Kind::Repeat : Step::Kind::Opset;
    return check(module, syntax.steps, {.kind = kind, .number = syntax.version});
  }

  Step pipeline(const Module& module, const PipelineItem& item, Name use) {
    if (std::find(open_.begin(), open_.end(), &item) != open_.end()) {
      checker_.report(use.span, fmt::format("the pipeline `{}` contains itself", use.text),
                      "`repeat { .. }` runs steps again");
      return {};
    }
    open_.push_back(&item);
    Step step = check(module, item.steps);
    open_.pop_back();
    return step;
  }

  /// The file's own rule or pipeline; else a file that it imports, by its stem; else an imported item; else a pass.
  Step named(const Module& module, Name name) {
    const Checker::Symbol* symbol = checker_.find(module, kSteps, name);
    if (symbol == nullptr || symbol->module != &module) {
      for (const Module* imported : module.imports) {
        if (stem_of(*imported) == name.text) return main_of(*imported);
      }
    }
    if (symbol != nullptr) {
      return symbol->rule != nullptr ? sweep_of(*symbol->module, symbol->rule)
                                     : pipeline(*symbol->module, *symbol->pipeline, name);
    }
    const std::vector<std::string>& passes = checker_.request.passes;
    if (const auto pass = std::find(passes.begin(), passes.end(), name.text); pass != passes.end()) {
      return {.kind = Step::Kind::Pass, .number = static_cast<int>(pass - passes.begin())};
    }
    std::vector<std::string_view> names = checker_.visible_names(module, kSteps);
    names.insert(names.end(), passes.begin(), passes.end());
    for (const Module* imported : module.imports) names.push_back(stem_of(*imported));
    checker_.report(name.span, fmt::format("unknown rule, pipeline or pass `{}`", name.text),
                    did_you_mean(name.text, names));
    return {};
  }

  Checker& checker_;
  std::vector<const PipelineItem*> open_;
  size_t count_ = 0;
  int depth_ = 0;
  bool too_large_ = false;
};

}  // namespace

Step check_steps(Checker& checker, const Module& module, const std::vector<StepSyntax>& steps) {
  return StepChecker(checker).check(module, steps);
}

Step main_step(Checker& checker, const Module& module) { return StepChecker(checker).main_of(module); }

}  // namespace opgraft::lang
