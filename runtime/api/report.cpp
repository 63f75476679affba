// Results as JSON, and a report as text.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "opgraft/apply.hpp"
#include "opgraft/compare.hpp"
#include "opgraft/explain.hpp"
#include "runtime/api/report.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft {
namespace {

using Counts = std::map<std::string, size_t>;
using Json = nlohmann::ordered_json;

std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

size_t count_of(const Counts& counts, const std::string& op) { return counts.contains(op) ? counts.at(op) : 0; }

size_t unchecked_in(const Report::Verification& verification) {
  size_t sum = 0;
  for (const auto& each : verification.unchecked) sum += each.count;
  return sum;
}

Json json_of(const Report::Verification& verification) {
  Json reasons = Json::array();
  for (const auto& each : verification.unchecked)
    reasons.push_back({{"rule", each.rule}, {"reason", each.reason}, {"count", each.count}});
  return {{"checked", verification.checked},
          {"distinct", verification.distinct},
          {"unchecked", unchecked_in(verification)},
          {"reasons", std::move(reasons)}};
}

std::string text_of(const Report::Verification& verification) {
  std::string text =
      fmt::format("verified {} rewrite{} ({} distinct); {} could not be checked\n", verification.checked,
                  verification.checked == 1 ? "" : "s", verification.distinct, unchecked_in(verification));
  for (const auto& each : verification.unchecked)
    text += fmt::format("  {} of `{}`: {}\n", each.count, printable(each.rule), printable(each.reason));
  return text;
}

}  // namespace

size_t count_nodes(const Counts& ops) {
  size_t sum = 0;
  for (const auto& [op, count] : ops) sum += op == "Constant" ? 0 : count;
  return sum;
}

std::vector<OpChange> op_changes(const Report& report) {
  Counts all = report.ops_before;
  all.insert(report.ops_after.begin(), report.ops_after.end());
  std::vector<OpChange> changes;
  for (const auto& each : all)
    changes.push_back({each.first, count_of(report.ops_before, each.first), count_of(report.ops_after, each.first)});
  return changes;
}

std::string describe(const Report::Blocked& blocked) {
  return fmt::format("opset {} has {}, with which `{}` would fire {} time{}", blocked.opset, blocked.op, blocked.rule,
                     blocked.count, blocked.count == 1 ? "" : "s");
}

std::string to_json(const Report& report) {
  Json json = {{"rules", Json::object()},
               {"nodes", {{"before", count_nodes(report.ops_before)}, {"after", count_nodes(report.ops_after)}}},
               {"ops", {{"before", report.ops_before}, {"after", report.ops_after}}},
               {"blocked", Json::array()},
               {"warnings", Json::array()}};
  for (const Report::Count& each : report.fired) json["rules"][each.name] = each.count;
  for (const Report::Blocked& each : report.blocked) {
    json["blocked"].push_back({{"rule", each.rule}, {"op", each.op}, {"opset", each.opset}, {"count", each.count}});
  }
  for (const Diagnostic& warning : report.warnings) json["warnings"].push_back(warning.message);
  if (report.verification) json["verify"] = json_of(*report.verification);
  const Report::Seconds& seconds = report.seconds;
  json["seconds"] = {
      {"rules", seconds.rules}, {"load", seconds.load}, {"rewrite", seconds.rewrite}, {"save", seconds.save}};
  return dump(json);
}

std::string to_json(const std::vector<Explanation>& explanations) {
  Json all = Json::array();
  for (const Explanation& each : explanations) {
    Json causes = Json::array();
    for (const Explanation::Cause& cause : each.causes) {
      Json misses = Json::array();
      for (const auto& miss : cause.misses) misses.push_back({{"node", miss.node}, {"message", miss.message}});
      const Diagnostic& place = cause.place;
      causes.push_back({{"file", place.file},
                        {"line", place.line},
                        {"column", place.column},
                        {"hint", place.hint},
                        {"misses", std::move(misses)}});
    }
    all.push_back({{"rule", each.rule},
                   {"file", each.file},
                   {"line", each.line},
                   {"matches", each.matches},
                   {"preempted", each.preempted},
                   {"causes", std::move(causes)}});
  }
  return dump(all);
}

std::string to_json(const Found& found) {
  Json all = Json::array();
  for (const Found::Match& match : found.matches) {
    Json bindings = Json::object();
    for (const Found::Binding& each : match.bindings) bindings[each.name] = each.text;
    all.push_back({{"node", match.node}, {"op", match.op}, {"bindings", std::move(bindings)}});
  }
  return dump(all);
}

std::string to_json(const Comparison& comparison) {
  Json json = {{"agrees", comparison.agrees()}, {"inputs", Json::array()}, {"outputs", Json::array()}};
  for (const auto& input : comparison.inputs) json["inputs"].push_back({{"name", input.name}, {"type", input.type}});
  for (const auto& output : comparison.outputs) {
    json["outputs"].push_back({{"name", output.name},
                               {"type", output.type},
                               {"largest_difference", output.largest},
                               {"mismatch", output.mismatch.empty() ? Json() : Json(output.mismatch)}});
  }
  return dump(json);
}

std::string to_text(const Report& report) {
  // The many library rules that found nothing to do are not news.
  constexpr size_t kFewRules = 4;
  std::vector<Report::Count> rules = report.fired;
  std::erase_if(rules, [&](const Report::Count& each) {
    return each.count == 0 && !each.is_own && report.fired.size() > kFewRules;
  });
  std::vector<OpChange> changed = op_changes(report);
  std::erase_if(changed, [](const OpChange& each) { return each.before == each.after; });

  size_t width = std::string_view("all but Constant").size();
  for (const Report::Count& each : rules) width = std::max(width, each.name.size());
  for (const OpChange& each : changed) width = std::max(width, each.op.size());
  std::string text = rules.empty() ? "no rule fired\n" : fmt::format("{:<{}} {:>8}\n", "rule", width, "fired");
  for (const Report::Count& each : rules)
    text += fmt::format("{:<{}} {:>8}\n", printable(each.name), width, each.count);

  const auto row = [&](std::string_view op, auto before, auto after) {
    text += fmt::format("{:<{}} {:>8} {:>8}\n", op, width, before, after);
  };
  text += "\n";
  row("op", "before", "after");
  for (const OpChange& each : changed) row(printable(each.op), each.before, each.after);
  row(report.ops_before.contains("Constant") || report.ops_after.contains("Constant") ? "all but Constant" : "all",
      count_nodes(report.ops_before), count_nodes(report.ops_after));

  if (report.verification) text += "\n" + text_of(*report.verification);
  if (!report.blocked.empty()) text += "\n";
  for (const Report::Blocked& each : report.blocked) text += describe(each) + "\n";
  return text;
}

}  // namespace opgraft
