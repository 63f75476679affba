#pragma once

#include <set>
#include <vector>

#include "opgraft/apply.hpp"
#include "runtime/rewrite/match.hpp"

namespace opgraft {

/// Serves `ApplyOptions::trace` and `ApplyOptions::illustrate`. It must follow any observer that may refuse a rewrite.
class Journal : public rt::Observer {
 public:
  explicit Journal(const ApplyOptions& options)
      : trace_(options.trace), illustrates_(options.illustrate || !options.page.empty()) {}

  bool is_wanted() const { return trace_ || illustrates_; }
  std::vector<Report::Example> take_examples() { return std::move(examples_); }

  bool accepts(rt::Session& session, const rt::Match& match, const rt::Rewrite& rewrite) override;
  void passed(const rt::Pass& pass, size_t changes) override;

 private:
  std::function<void(const std::string&)> trace_;
  bool illustrates_;
  size_t lines_ = 0;
  std::set<const lang::RuleItem*> illustrated_;
  std::vector<Report::Example> examples_;
};

}  // namespace opgraft
