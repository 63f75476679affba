#include <fmt/core.h>

#include <algorithm>

#include "opgraft/explain.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft {
namespace {

constexpr size_t kCausesShown = 3;
constexpr size_t kNodesShown = 3;

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string some_nodes(const std::vector<std::string>& nodes) {
  std::string text;
  for (size_t i = 0; i < std::min(nodes.size(), kNodesShown); ++i)
    text += fmt::format("    at {}\n", printable(nodes[i]));
  return nodes.size() > kNodesShown ? text + fmt::format("    and {} more\n", nodes.size() - kNodesShown) : text;
}

std::string describe(const Explanation::Cause& cause, bool colour) {
  Diagnostic place = cause.place;
  place.message = counted(cause.misses.size(), "miss", "misses") + ": " + place.message;
  std::vector<std::string> nodes;
  nodes.reserve(cause.misses.size());
  for (const Explanation::Cause::Miss& miss : cause.misses) {
    nodes.push_back(miss.message == cause.place.message ? miss.node : miss.node + ": " + miss.message);
  }
  return "\n" + render(place, colour) + some_nodes(nodes);
}

std::string describe(const Explanation& explanation, bool colour) {
  size_t misses = 0;
  for (const Explanation::Cause& cause : explanation.causes) misses += cause.misses.size();
  std::string text =
      fmt::format("{} ({}:{}): {}, {}\n", printable(explanation.rule), explanation.file, explanation.line,
                  counted(explanation.matches.size(), "match", "matches"), counted(misses, "miss", "misses"));
  text += some_nodes(explanation.matches);
  if (!explanation.preempted.empty()) {
    text += fmt::format("  It has {} in the model as loaded, but other steps change the graph there first:\n{}",
                        counted(explanation.preempted.size(), "match", "matches"), some_nodes(explanation.preempted));
  } else if (explanation.matches.empty() && misses == 0) {
    std::string roots;
    for (const std::string& root : explanation.roots) roots += (roots.empty() ? "" : " or ") + root;
    text += fmt::format("  It was tried nowhere: its pattern ends in {}, and it met no such node.\n", roots);
  }
  // Sharing only the last op with the pattern is not near, if anything came nearer.
  const bool has_near = !explanation.matches.empty() || (misses > 0 && !explanation.causes[0].is_distant);
  size_t shown = 0;
  for (const Explanation::Cause& cause : explanation.causes) {
    if (shown == kCausesShown || (has_near && cause.is_distant)) continue;
    text += describe(cause, colour);
    misses -= cause.misses.size();
    ++shown;
  }
  return misses > 0 && shown > 0
             ? text + fmt::format("\n  {} further off.\n", counted(misses, "other miss is", "other misses are"))
             : text;
}

}  // namespace

std::string to_text(const std::vector<Explanation>& explanations, bool colour) {
  // Among many rules, as a whole library has, those that came nowhere near are only counted.
  constexpr size_t kFewRules = 8;
  std::string text;
  size_t idle = 0;
  for (const Explanation& each : explanations) {
    const bool is_idle =
        each.matches.empty() && each.preempted.empty() && (each.causes.empty() || each.causes[0].is_distant);
    if (is_idle && explanations.size() > kFewRules) {
      ++idle;
    } else {
      text += (text.empty() ? "" : "\n") + describe(each, colour);
    }
  }
  if (idle > 0)
    text += fmt::format("{}{} came nowhere near a match; `--rule NAME` explains one.\n", text.empty() ? "" : "\n",
                        counted(idle, "rule", "rules"));
  return text;
}

}  // namespace opgraft
