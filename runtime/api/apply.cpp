#include "opgraft/apply.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/api/compiled_rules.hpp"
#include "runtime/api/idle_rules.hpp"
#include "runtime/api/journal.hpp"
#include "runtime/api/progress_observer.hpp"
#include "runtime/api/report.hpp"
#include "runtime/api/surgery.hpp"
#include "runtime/eval/declared.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/rewrite/driver.hpp"
#include "runtime/rewrite/keeper.hpp"
#include "runtime/rewrite/lowering.hpp"
#include "runtime/rewrite/opset.hpp"
#include "runtime/rewrite/verify/verifier.hpp"
#include "runtime/support/stopwatch.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft {
namespace {

/// The rules and passes of a run, by name, in the order in which they first come.
class Tally {
 public:
  Tally(const lang::Program& program, const rt::Natives& natives) : natives_(natives) {
    for (const lang::Module* root : program.roots) list(root->main);
  }

  void check_name(const std::string& name) const {
    if (indices_.contains(name)) return;
    std::vector<std::string_view> names;
    names.reserve(counts_.size());
    for (const Report::Count& each : counts_) names.emplace_back(each.name);
    throw UsageError("", fmt::format("no rule called `{}` is in this run", name), did_you_mean(name, names));
  }

  std::vector<Report::Count> take(const rt::Driver& driver) {
    for (const auto& [rule, count] : driver.fired()) row(*rule).count += count;
    for (size_t i = 0; i < natives_.passes.size(); ++i) {
      if (driver.pass_changes()[i] > 0) row(natives_.passes[i].name, false).count += driver.pass_changes()[i];
    }
    return std::move(counts_);
  }

 private:
  Report::Count& row(std::string_view name, bool is_own) {
    const auto [entry, added] = indices_.try_emplace(name, counts_.size());
    if (added) counts_.push_back({std::string(name), 0, is_own});
    return counts_[entry->second];
  }

  Report::Count& row(const lang::Rule& rule) { return row(rule.name(), rule.module->library_name.empty()); }

  void list(const lang::Step& step) {
    if (step.kind == lang::Step::Kind::Pass) row(natives_.passes[step.number].name, false);
    for (const lang::Rule* rule : step.rules) row(*rule);
    for (const lang::Step& inner : step.steps) list(inner);
  }

  const rt::Natives& natives_;
  std::vector<Report::Count> counts_;
  std::unordered_map<std::string_view, size_t> indices_;
};

std::vector<Report::Blocked> blocked_matches(const rt::Model& model, const rt::Driver& driver) {
  std::vector<Report::Blocked> all;
  for (const auto& [cause, nodes] : driver.blocked()) {
    const auto& [rule, op] = cause;
    const auto count = std::count_if(nodes.begin(), nodes.end(), [&](rt::NodeId node) { return model[node].alive; });
    const int opset = op->versions.front().item->opsets.first;
    if (count == 0 || model.opset(op->domain) == 0 || opset < model.opset(op->domain)) continue;
    all.push_back({std::string(rule->name()), std::string(op->name), opset, static_cast<size_t>(count)});
  }
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) {
    return std::tie(a.opset, a.rule, a.op) < std::tie(b.opset, b.rule, b.op);
  });
  return all;
}

Report::Verification verification_of(const rt::Verifier::Counts& counts) {
  Report::Verification verification{counts.checked, counts.distinct, {}};
  for (const auto& [cause, count] : counts.unchecked)
    verification.unchecked.push_back({cause.first, cause.second, count});
  return verification;
}

void check_expectations(const rt::Model& model, const Report& report, const ApplyOptions& options) {
  std::vector<Diagnostic> errors;
  for (const Report::Count& each : report.fired) {
    const auto expected = options.expect.find(each.name);
    if (expected == options.expect.end() || expected->second == each.count) continue;
    errors.push_back({.message = fmt::format("rule `{}` fired {} time{}, not the {} expected", each.name, each.count,
                                             each.count == 1 ? "" : "s", expected->second),
                      .file = model.path});
  }
  if (!errors.empty()) throw Error(std::move(errors));
}

void warn_of_newer_opset(rt::Session& session) {
  const int newest = rt::newest_opset(session);
  if (session.model.opset("") <= newest) return;
  session.warnings.push_back(
      {.severity = Diagnostic::Severity::Warning,
       .message =
           fmt::format("opset {} is newer than the op table, which ends at {}, so standard ops are left as they are",
                       session.model.opset(""), newest),
       .file = session.model.path});
}

/// A model of another framework has a standard opset to move only once the rules have converted it.
size_t run_rules(rt::Session& session, rt::Driver& driver, std::optional<int> opset) {
  if (opset && (*opset < rt::kOldestOpset || *opset > rt::newest_opset(session))) {
    throw UsageError("", fmt::format("there is no moving to opset {}", *opset),
                     fmt::format("choose one from {} to {}", rt::kOldestOpset, rt::newest_opset(session)));
  }
  const bool moves_first = session.model.opset("") != 0;
  size_t changes = opset && moves_first ? driver.move_to_opset(*opset) : 0;
  for (const lang::Module* root : session.program.roots) changes += driver.run(root->main);
  if (opset && session.model.opset("") != *opset) changes += driver.move_to_opset(*opset);
  return changes;
}

}  // namespace

Report apply(Model& model, const Rules& rules, const ApplyOptions& options) {
  Report report{.ops_before = model.op_counts(), .model = model.internal().path};
  Stopwatch watch;
  const lang::Program& program = rules.internal().program_for(model.internal());
  rt::Session session(program, rules.internal().natives(), model.internal());
  Tally tally(program, session.natives);
  for (const std::string& name : options.skip) tally.check_name(name);
  for (const auto& each : options.expect) tally.check_name(each.first);
  report.seconds.rules = watch.lap();

  tell_progress(options, {.stage = Progress::Stage::Rewriting});
  warn_of_newer_opset(session);
  change_interface(session, options);
  rt::Observers observers;
  rt::Keeper keeper(session, options.keep);
  if (!options.keep.empty()) observers.add(keeper);
  rt::Evaluator evaluator(session, rt::lower_compound_ops);
  rt::Verifier verifier(evaluator, {});
  if (options.verify) observers.add(verifier);
  ProgressObserver progress(options);
  if (options.progress) observers.add(progress);
  Journal journal(options);
  if (journal.is_wanted()) observers.add(journal);
  rt::Driver driver(session,
                    {.skipped = {options.skip.begin(), options.skip.end()}, .observer = observers.unless_empty()});
  const size_t changes = run_rules(session, driver, options.opset);
  rt::infer_all(session);
  if (changes_sizes(options)) rt::declare_inferred_types(session.model);
  if (changes > 0) rt::drop_stale_records(session.model);
  report.seconds.rewrite = watch.lap();

  report.fired = tally.take(driver);
  report.blocked = blocked_matches(session.model, driver);
  if (options.verify) report.verification = verification_of(verifier.counts());
  report.ops_after = model.op_counts();
  report.examples = journal.take_examples();
  report.warnings = std::move(session.warnings);
  warn_of_idle_rules(program, session.model.path, options, report);
  check_expectations(session.model, report, options);
  return report;
}

std::vector<Diagnostic> infer_types(Model& model, const Rules& rules) {
  rt::Session session(rules.internal().program_for(model.internal()), rules.internal().natives(), model.internal());
  rt::infer_all(session);
  return std::move(session.warnings);
}

Report apply(const std::string& input, const std::string& output, const std::vector<std::string>& rules,
             const ApplyOptions& options) {
  if (!output.empty()) Model::check_ending(output);
  Stopwatch watch;
  const Rules compiled = Rules::load(rules.empty() ? std::vector<std::string>{"std/optimize"} : rules);
  const double compiling = watch.lap();
  const auto save = [&](Model& model) {
    if (!output.empty()) model.save(output);
  };
  Report report = apply([&] { return Model::load(input); }, save, compiled, options);
  report.seconds.rules += compiling;
  return report;
}

Report apply(const std::function<Model()>& load, const std::function<void(Model&)>& save, const Rules& rules,
             const ApplyOptions& options) {
  const std::unique_ptr<OutputFile> page = open_page(options.page);
  Stopwatch watch;
  tell_progress(options, {.stage = Progress::Stage::Loading});
  Model model = load();
  const double loading = watch.lap();
  Report report = apply(model, rules, options);
  if (page) page->write_at(0, to_html(report));
  watch.lap();
  tell_progress(options, {.stage = Progress::Stage::Saving});
  save(model);
  report.seconds.save = watch.lap();
  if (page) page->commit();
  report.seconds.load = loading;
  return report;
}

}  // namespace opgraft
