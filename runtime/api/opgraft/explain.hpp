#pragma once

#include <string>
#include <vector>

#include "opgraft/model.hpp"
#include "opgraft/rules.hpp"

namespace opgraft {

struct ExplainOptions {
  /// Only this rule. Otherwise the user's own rules, or every rule if all are the library's.
  std::string rule;
  /// Only tries that involve the node of this name, or the node that gives the value of this name.
  std::string at;
};

/// Where one rule matched, and why it did not elsewhere.
struct Explanation {
  /// The misses that failed at one part of the rule for one kind of reason.
  struct Cause {
    struct Miss {
      std::string node;
      std::string message;
    };

    /// That part, with the first miss's message, and advice as the hint.
    Diagnostic place;
    std::vector<Miss> misses;
    /// Nothing but the root's op matched.
    bool is_distant = false;
  };

  std::string rule;
  std::string file;
  int line = 0;
  /// The ops that its pattern may end in.
  std::vector<std::string> roots;
  /// The nodes at which it fired.
  std::vector<std::string> matches;
  /// If it never fired: where it matches the model as loaded, which other steps changed first.
  std::vector<std::string> preempted;
  /// The nearest first.
  std::vector<Cause> causes;
};

/// Applies the rules, as `apply` would, and tells how each fared.
std::vector<Explanation> explain(Model& model, const Rules& rules, const ExplainOptions& options = {});

/// Each rule's nearest few causes, with a few nodes for each.
std::string to_text(const std::vector<Explanation>& explanations, bool colour = false);
std::string to_json(const std::vector<Explanation>& explanations);

struct Found {
  /// A name of the pattern, and what it stands for.
  struct Binding {
    std::string name;
    Data data;
    /// A value's name, or data as the language writes it.
    std::string text;
  };
  struct Match {
    /// The root's name, or that of its first output.
    std::string node;
    std::string op;
    /// Every node that it matched, the root first.
    std::vector<Node> nodes;
    std::vector<Binding> bindings;
  };

  /// In the graph's order.
  std::vector<Match> matches;
  /// If there are none: why not.
  std::vector<Explanation> misses;
};

/// Finds what `match pattern` would; further `match`, `let` and `where` lines may follow the pattern. It may use the
/// named patterns and functions of `imports`.
Found find(Model& model, const std::string& pattern, const std::vector<std::string>& imports = {});

/// With the patterns, functions, ops and natives of these rules, which do not run.
Found find(Model& model, const std::string& pattern, const Rules& imports);

std::string to_json(const Found& found);

}  // namespace opgraft
