#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "opgraft/rules.hpp"

namespace opgraft::cli {
namespace {

struct ListArguments {
  std::string filter;
  bool markdown = false;
};

std::string indented(std::string_view doc, std::string_view indent) {
  std::string text;
  while (!doc.empty()) {
    const size_t end = std::min(doc.find('\n'), doc.size());
    text += fmt::format("{}{}\n", indent, doc.substr(0, end));
    doc.remove_prefix(std::min(end + 1, doc.size()));
  }
  return text;
}

std::string as_text(const LibraryEntry& file) {
  std::string text = fmt::format("{}\n{}", file.name, indented(file.doc, "  "));
  for (const LibraryEntry::Item& item : file.items)
    text += fmt::format("  - {}\n{}", item.name, indented(item.doc, "      "));
  return text;
}

std::string as_markdown(const LibraryEntry& file) {
  std::string text = fmt::format("## {}\n\n{}{}", file.name, indented(file.doc, ""), file.items.empty() ? "" : "\n");
  for (LibraryEntry::Item item : file.items) {
    std::replace(item.doc.begin(), item.doc.end(), '\n', ' ');
    text += fmt::format("- `{}`{}{}\n", item.name, item.doc.empty() ? "" : ": ", item.doc);
  }
  return text;
}

int run(const ListArguments& arguments) {
  std::vector<LibraryEntry> files = library_catalogue();
  std::erase_if(files, [&](const LibraryEntry& file) { return file.name.find(arguments.filter) == std::string::npos; });
  if (files.empty()) throw Error(fmt::format("no file of the standard library has '{}' in its name", arguments.filter));
  if (arguments.markdown)
    print(
        "# The standard library\n\n`opgraft list --markdown` writes this page from the doc comments in `stdlib/`.\n\n");
  for (const LibraryEntry& file : files) {
    print(arguments.markdown ? as_markdown(file) : as_text(file));
    if (&file != &files.back()) print("\n");
  }
  return kSuccess;
}

}  // namespace

Command list_command() {
  const auto a = std::make_shared<ListArguments>();
  return {"list",
          "Show the built-in rules",
          "opgraft list std/hsigmoid",
          {
              {"filter", "TEXT", "Only files with this in their names", &a->filter},
              {"--markdown", "", "Print the list as Markdown", &a->markdown},
          },
          [a] { return run(*a); }};
}

}  // namespace opgraft::cli
