#include "runtime/api/idle_rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace opgraft {
namespace {

constexpr size_t kMostNamed = 5;

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-./").find(c) != std::string_view::npos;
  };
  if (std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

}  // namespace

void warn_of_idle_rules(const lang::Program& program, const std::string& model, const ApplyOptions& options,
                        Report& report) {
  std::set<std::string_view> excused(options.skip.begin(), options.skip.end());
  for (const auto& each : options.expect) excused.insert(each.first);
  for (const auto& module : program.modules) {
    for (const lang::Rule& rule : module->rules) {
      if (rule.stops()) excused.insert(rule.name());
    }
  }
  std::vector<std::string_view> idle;
  for (const Report::Count& each : report.fired) {
    if (each.is_own && each.count == 0 && !excused.contains(each.name)) idle.emplace_back(each.name);
  }
  if (idle.empty()) return;

  std::string names;
  for (size_t i = 0; i < std::min(idle.size(), kMostNamed); ++i)
    names += fmt::format("{}`{}`", i == 0 ? "" : ", ", idle[i]);
  if (idle.size() > kMostNamed) names += fmt::format(" and {} more", idle.size() - kMostNamed);
  std::string command = "opgraft explain " + (model.empty() ? "MODEL" : shell_word(model));
  for (const lang::Module* root : program.roots) command += " -r " + shell_word(root->path());
  // A model or rules that are not in a file come from a program, which has an `explain` of its own.
  const auto is_text = [](const lang::Module* root) { return root->path().starts_with('<'); };
  const bool has_files = !model.starts_with('<') && std::ranges::none_of(program.roots, is_text);
  command = has_files ? fmt::format("{} --rule {}", command, shell_word(idle[0])) : "explain";
  report.warnings.push_back({.severity = Diagnostic::Severity::Warning,
                             .message = fmt::format("rule{} {} never fired", idle.size() == 1 ? "" : "s", names),
                             .hint = fmt::format("`{}` says why", command)});
}

}  // namespace opgraft
