#pragma once

#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "opgraft/error.hpp"

/// Commands describe themselves as data, so that only `main.cpp` has to compile the argument parser.
namespace opgraft::cli {

constexpr int kSuccess = 0;
/// The input or a check failed.
constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

struct Option {
  /// `-o,--output`; a name without a dash is positional.
  std::string names;
  /// What its value is called in the help: `FILE`.
  std::string value;
  std::string help;
  /// A bool is a flag, and a vector may be given several times.
  std::variant<bool*, int*, std::optional<int>*, std::string*, std::vector<std::string>*> target;
  bool required = false;
};

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;
  /// Gives the exit status. It keeps the options' targets alive.
  std::function<int()> run;
};

/// Whether the stream is a terminal, and NO_COLOR is not set.
bool has_colour(std::FILE* stream);

/// To standard output.
void print(std::string_view text);
/// To standard error, in colour on a terminal.
void print(const std::vector<Diagnostic>& diagnostics);

/// The paths, with each folder replaced by the `.rules` files in and below it.
std::vector<std::string> files_in(const std::vector<std::string>& paths);

/// `a,b` and `c` give `a`, `b` and `c`.
std::vector<std::string> split_at_commas(const std::vector<std::string>& texts);

/// Splits `NAME=VALUE` at its last `=`. Throws `UsageError`, saying that `option` takes `form`, if it has none.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view option,
                                                     std::string_view form);

}  // namespace opgraft::cli
