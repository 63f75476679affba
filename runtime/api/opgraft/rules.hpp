#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "opgraft/error.hpp"
#include "opgraft/natives.hpp"

namespace opgraft {

class CompiledRules;

/// Rules files, checked and ready to apply. Immutable, cheap to copy, and safe to share between threads.
class Rules {
 public:
  /// A file, or a text that `path` stands for.
  struct Source {
    std::string path;
    std::optional<std::string> text;
  };

  /// Each is the path of a `.rules` file, or `std/NAME`. They run in this order. Throws `Error` with every mistake.
  static Rules load(const std::vector<std::string>& files, const Natives& natives = {});
  /// `name` stands for the text in messages, and its imports are relative to it.
  static Rules parse(std::string text, const Natives& natives = {}, std::string name = "<rules>");
  /// Files and texts together.
  static Rules compile(const std::vector<Source>& sources, const Natives& natives = {});

  explicit Rules(std::shared_ptr<const CompiledRules> compiled) : compiled_(std::move(compiled)) {}
  const CompiledRules& internal() const { return *compiled_; }

 private:
  std::shared_ptr<const CompiledRules> compiled_;
};

/// What is wrong with a `.rules` file or `std/NAME` whatever the model: its errors, or else warnings of rules that can
/// never fire, that undo each other, or that have no test.
std::vector<Diagnostic> check_rules(const std::string& file, const Natives& natives = {});

/// A file of the standard library.
struct LibraryEntry {
  struct Item {
    std::string name;
    std::string doc;
  };

  /// `std/hsigmoid`.
  std::string name;
  std::string doc;
  /// Its own rules and pipelines.
  std::vector<Item> items;
};

/// The files of the standard library that can be applied, by name.
std::vector<LibraryEntry> library_catalogue();

}  // namespace opgraft
