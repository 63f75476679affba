#include <fmt/core.h>

#include <cstdio>

#include "cli/command.hpp"
#include "opgraft/explain.hpp"
#include "opgraft/text.hpp"

namespace opgraft::cli {
namespace {

struct FindArguments {
  std::string input;
  std::string pattern;
  std::vector<std::string> rules;
  bool count = false;
  bool json = false;
};

int run(const FindArguments& arguments) {
  Model model = Model::load(arguments.input);
  const Found found = find(model, arguments.pattern, arguments.rules);
  if (arguments.count || arguments.json) {
    print(arguments.count ? fmt::format("{}\n", found.matches.size()) : to_json(found));
    return kSuccess;
  }
  for (const Found::Match& match : found.matches) {
    std::string line = fmt::format("{} ({})", match.node, match.op);
    for (const Found::Binding& each : match.bindings) line += fmt::format("  {} = {}", each.name, each.text);
    print(printable(line) + "\n");
  }
  std::fputs(to_text(found.misses, has_colour(stderr)).c_str(), stderr);
  return kSuccess;
}

}  // namespace

Command find_command() {
  const auto a = std::make_shared<FindArguments>();
  return {"find",
          "List the places where a pattern matches",
          "opgraft find model.onnx 'Conv(x, w, _?, group = g, **_) where g > 1'",
          {
              {"input", "IN", "The model", &a->input, true},
              {"pattern", "PATTERN", "As after `match`; `where` lines may follow", &a->pattern, true},
              {"-r,--rules", "RULES", "A file whose named patterns and functions it uses", &a->rules},
              {"--count", "", "Print only how many there are", &a->count},
              {"--json", "", "Print the matches as JSON", &a->json},
          },
          [a] { return run(*a); }};
}

}  // namespace opgraft::cli
