#include "runtime/api/journal.hpp"

#include <fmt/core.h>

#include "runtime/inspect/change.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft {

bool Journal::accepts(rt::Session& session, const rt::Match& match, const rt::Rewrite& rewrite) {
  const lang::RuleItem& rule = *match.rule->item;
  const std::string_view place = inspect::place_of(session.model, match);
  if (trace_) {
    trace_(printable(fmt::format("{:>5}  {}{}: {}", ++lines_, rule.name.text,
                                 place.empty() ? "" : fmt::format(" at '{}'", place),
                                 inspect::summarise(session, match, rewrite))));
  }
  if (illustrates_ && illustrated_.insert(&rule).second) {
    examples_.push_back({.rule = std::string(rule.name.text),
                         .file = match.rule->module->path(),
                         .line = lang::diagnose(rule.span, "").line,
                         .doc = rule.doc,
                         .source = inspect::source_of(*match.rule),
                         .node = std::string(place),
                         .picture = inspect::illustrate(session, match, rewrite)});
  }
  return true;
}

void Journal::passed(const rt::Pass& pass, size_t changes) {
  if (trace_ && changes > 0)
    trace_(fmt::format("{:>5}  {}: {} change{}", ++lines_, pass.name, changes, changes == 1 ? "" : "s"));
}

}  // namespace opgraft
