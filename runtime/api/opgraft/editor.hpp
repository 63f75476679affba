// What an editor asks about a .rules or .graph file that is being written. Mistakes in the text stop only `formatted`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opgraft/error.hpp"

namespace opgraft {

/// Texts by their paths. They stand in for the files, imports included.
using OpenFiles = std::map<std::string, std::string>;

struct Completion {
  enum class Kind : uint8_t { Op, Attribute, Function, Step, Graph, Type, Keyword, File };

  Kind kind = Kind::Op;
  std::string label;
  std::string detail;
};

struct Completions {
  /// Where the word that they replace starts.
  uint32_t begin = 0;
  std::vector<Completion> items;
};

struct Definition {
  /// `std/NAME` for a file of the standard library, and "" for a built-in.
  std::string path;
  std::string text;
  /// The bytes of its name in that text.
  uint32_t begin = 0;
  uint32_t end = 0;
  /// As the language writes it; "" for a variable.
  std::string signature;
  std::string doc;
};

/// The canonical layout of a text. Throws `Error` on a syntax error.
std::string formatted(const std::string& path, std::string text);

/// What loading the file would report. Here and below `path` is one of `files`, and `offset` counts bytes.
std::vector<Diagnostic> mistakes_in(const OpenFiles& files, const std::string& path);

Completions completions_at(const OpenFiles& files, const std::string& path, uint32_t offset);

std::optional<Definition> definition_at(const OpenFiles& files, const std::string& path, uint32_t offset);

}  // namespace opgraft
