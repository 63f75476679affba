#include "opgraft/explain.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "lang/quote.hpp"
#include "runtime/api/compiled_rules.hpp"
#include "runtime/api/handles.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/graph/find.hpp"
#include "runtime/rewrite/driver.hpp"
#include "runtime/rewrite/miss_log.hpp"
#include "runtime/rewrite/natives.hpp"
#include "runtime/support/suggest.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft {
namespace {

using lang::Rule;

void collect_rules(const lang::Step& step, std::vector<const Rule*>& rules) {
  for (const Rule* rule : step.rules) {
    if (std::find(rules.begin(), rules.end(), rule) == rules.end()) rules.push_back(rule);
  }
  for (const lang::Step& inner : step.steps) collect_rules(inner, rules);
}

std::vector<const Rule*> wanted_rules(const lang::Program& program, const std::string& name) {
  std::vector<const Rule*> rules;
  for (const lang::Module* root : program.roots) collect_rules(root->main, rules);
  std::vector<std::string_view> names(rules.size());
  std::transform(rules.begin(), rules.end(), names.begin(), [](const Rule* rule) { return rule->name(); });
  const auto is_own = [](const Rule* rule) { return rule->module->library_name.empty(); };
  const bool has_own = std::any_of(rules.begin(), rules.end(), is_own);
  std::erase_if(rules,
                [&](const Rule* rule) { return name.empty() ? has_own && !is_own(rule) : rule->name() != name; });
  if (rules.empty() && !name.empty())
    throw UsageError("", fmt::format("no rule called `{}` is in this run", name), did_you_mean(name, names));
  return rules;
}

/// Tries each rule by itself at every node, changing nothing.
void try_alone(rt::Session& session, const std::vector<const Rule*>& rules, rt::Observer& observer) {
  for (const Rule* rule : rules) {
    if (rule->stops()) continue;
    rt::Driver(session, {.observer = &observer}).run({.kind = lang::Step::Kind::Sweep, .rules = {rule}});
  }
}

auto entries_of(const rt::MissLog& log, const lang::RuleItem* item) {
  std::vector<std::pair<rt::NodeId, const rt::MissLog::Entry*>> entries;
  for (auto each = log.entries().lower_bound({item, rt::NodeId{0}});
       each != log.entries().end() && each->first.first == item; ++each) {
    entries.emplace_back(each->first.second, &each->second);
  }
  return entries;
}

/// A miss at a node that is gone no longer matters, unless that node was asked about.
void add_outcomes(const rt::Model& model, const rt::MissLog& log, const lang::RuleItem* item, bool keeps_gone,
                  Explanation& explanation) {
  auto entries = entries_of(log, item);
  std::stable_sort(entries.begin(), entries.end(),
                   [](const auto& a, const auto& b) { return a.second->progress > b.second->progress; });
  std::map<std::tuple<const lang::Source*, uint32_t, uint32_t, rt::Miss::Reason>, size_t> causes;
  for (const auto& [node, entry] : entries) {
    if (entry->matched) explanation.matches.push_back(entry->node);
    if (entry->matched || (!model[node].alive && !keeps_gone)) continue;
    const rt::MissReport& report = entry->report;
    const auto [cause, is_new] =
        causes.try_emplace({report.span.source, report.span.begin, report.span.end, entry->reason}, causes.size());
    if (is_new) {
      explanation.causes.push_back(
          {lang::diagnose(report.span, report.message, report.advice, Diagnostic::Severity::Note),
           {},
           entry->is_distant});
    }
    explanation.causes[cause->second].misses.push_back({entry->node, report.message});
  }
}

/// One for each rule item, with its name and roots.
std::vector<std::pair<const lang::RuleItem*, Explanation>> blank_explanations(const std::vector<const Rule*>& rules) {
  std::vector<std::pair<const lang::RuleItem*, Explanation>> all;
  for (const Rule* rule : rules) {
    if (all.empty() || all.back().first != rule->item) {
      all.emplace_back(rule->item, Explanation{std::string(rule->name()), rule->module->path(),
                                               lang::diagnose(rule->item->name.span, "").line});
    }
    std::vector<std::string>& roots = all.back().second.roots;
    lang::for_each_head(rule->clauses[0].pattern, [&](const lang::Pattern& op) {
      if (std::find(roots.begin(), roots.end(), op.family->name) == roots.end()) roots.emplace_back(op.family->name);
    });
  }
  return all;
}

class Finder : public rt::Observer {
 public:
  std::vector<Found::Match> matches;

  bool accepts(rt::Session& session, const rt::Match& match, const rt::Rewrite& /*rewrite*/) override {
    const rt::Model& model = session.model;
    const rt::NodeId root = match.roots[0].node;

    Found::Match& found = matches.emplace_back(Found::Match{rt::label_of(model, root), model.op(root).full_name()});
    found.nodes.push_back(handle(model, root));
    for (const rt::Match::Part& part : match.parts) {
      const Node node = handle(model, part.node);
      if (std::find(found.nodes.begin(), found.nodes.end(), node) == found.nodes.end()) found.nodes.push_back(node);
    }
    for (const auto& [name, slot] : match.rule->variables) {
      if (name == "_") continue;
      const rt::Object& bound = match.frame[slot];
      found.bindings.push_back(
          {std::string(name), lasting(to_data(model, bound), match.mark), rt::to_text(model, bound)});
    }
    return false;
  }

 private:
  /// What a `let` has built is about to be taken back.
  static Data lasting(Data data, const rt::Model::Mark& mark) {
    if (data.is<Value>() && data.as<Value>().id() >= mark.values) {
      const std::optional<Tensor> tensor = data.as<Value>().constant();
      return tensor ? Data(*tensor) : Data(Unknown());
    }
    if (data.is<Graph>() && data.as<Graph>().id() >= mark.graphs) return Unknown();
    if (!data.is<Data::List>()) return data;
    auto items = data.as<Data::List>();
    for (Data& item : items) item = lasting(std::move(item), mark);
    return items;
  }
};

/// The pattern starts the second line of the rule that is made of it.
Diagnostic in_pattern(Diagnostic diagnostic, const std::string& name) {
  if (diagnostic.file == name) diagnostic.line = std::max(diagnostic.line - 1, 1);
  return diagnostic;
}

Found find_with(Model& model, const std::string& pattern, std::vector<lang::Request::Root> roots,
                const rt::Natives& natives) {
  const std::string name = "<pattern>";
  std::string text;
  for (const lang::Request::Root& root : roots) text += "import " + lang::quote(root.path) + " ";
  text += "rule find { match\n" + pattern + "\n}";
  roots.push_back({name, text});
  std::unique_ptr<CompiledRules> rules;
  try {
    rules = std::make_unique<CompiledRules>(lang::Request{.roots = std::move(roots), .queries = true}, natives);
  } catch (const Error& error) {
    std::vector<Diagnostic> diagnostics;
    for (const Diagnostic& each : error.diagnostics()) diagnostics.push_back(in_pattern(each, name));
    throw Error(std::move(diagnostics));
  }
  const lang::Program& program = rules->program_for(model.internal());
  rt::Session session(program, rules->natives(), model.internal());
  const std::vector<const Rule*> query = {&program.roots.back()->rules.front()};
  Finder finder;
  try_alone(session, query, finder);
  if (!finder.matches.empty()) return {{finder.matches.rbegin(), finder.matches.rend()}};

  rt::MissLog log([](const Rule&) { return true; }, {}, true);
  try_alone(session, query, log);
  Explanation explanation = blank_explanations(query)[0].second;
  add_outcomes(session.model, log, query[0]->item, false, explanation);
  for (Explanation::Cause& cause : explanation.causes) cause.place = in_pattern(cause.place, name);
  return {{}, {std::move(explanation)}};
}

}  // namespace

std::vector<Explanation> explain(Model& model, const Rules& rules, const ExplainOptions& options) {
  const lang::Program& program = rules.internal().program_for(model.internal());
  rt::Session session(program, rules.internal().natives(), model.internal());
  const std::vector<const Rule*> wanted = wanted_rules(program, options.rule);
  const std::set<const Rule*> lookup(wanted.begin(), wanted.end());
  const auto is_wanted = [&](const Rule& rule) { return lookup.contains(&rule); };
  const rt::NodeId focus = options.at.empty() ? rt::NodeId{} : rt::find_node(session.model, options.at);

  rt::MissLog alone(is_wanted, focus, true);
  try_alone(session, wanted, alone);
  rt::MissLog log(is_wanted, focus, false);
  rt::Driver driver(session, {.observer = &log});
  for (const lang::Module* root : program.roots) driver.run(root->main);

  std::vector<Explanation> explanations;
  for (auto& [item, explanation] : blank_explanations(wanted)) {
    add_outcomes(session.model, log, item, static_cast<bool>(focus), explanation);
    for (const auto& [node, entry] : entries_of(alone, item)) {
      if (entry->matched && explanation.matches.empty()) explanation.preempted.push_back(entry->node);
    }
    explanations.push_back(std::move(explanation));
  }
  return explanations;
}

Found find(Model& model, const std::string& pattern, const std::vector<std::string>& imports) {
  return find_with(model, pattern, request_for(imports).roots, rt::standard_natives());
}

Found find(Model& model, const std::string& pattern, const Rules& imports) {
  return find_with(model, pattern, imports.internal().roots(), imports.internal().natives());
}

}  // namespace opgraft
