#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "opgraft/rules.hpp"

namespace opgraft::cli {
namespace {

std::string indented(std::string_view doc, std::string_view indent) {
  std::string text;
  while (!doc.empty()) {
    const size_t end = std::min(doc.find('\n'), doc.size());
    text += fmt::format("{}{}\n", indent, doc.substr(0, end));
    doc.remove_prefix(std::min(end + 1, doc.size()));
  }
  return text;
}

int run(const std::string& filter) {
  bool found = false;
  for (const LibraryEntry& file : library_catalogue()) {
    if (file.name.find(filter) == std::string::npos) continue;
    print(fmt::format("{}{}\n{}", found ? "\n" : "", file.name, indented(file.doc, "  ")));
    for (const LibraryEntry::Item& item : file.items)
      print(fmt::format("  - {}\n{}", item.name, indented(item.doc, "      ")));
    found = true;
  }
  if (!found) throw Error(fmt::format("no file of the standard library has '{}' in its name", filter));
  return kSuccess;
}

}  // namespace

Command list_command() {
  const auto filter = std::make_shared<std::string>();
  return {"list",
          "Show the built-in rules",
          "opgraft list std/hsigmoid",
          {{"filter", "TEXT", "Only files with this in their names", filter.get()}},
          [filter] { return run(*filter); }};
}

}  // namespace opgraft::cli
