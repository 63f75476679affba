#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "lang/ast.hpp"
#include "lang/ops.hpp"
#include "lang/pattern.hpp"

/// Rules files, checked and ready to run. A program is immutable, so threads may share one.
namespace opgraft::lang {

constexpr int kMaxImportDepth = 100;
/// The most steps in a pipeline once the pipelines that it names are written out.
constexpr size_t kMaxPipelineSteps = 100'000;
constexpr size_t kMaxDiagnostics = 50;

struct Module;

/// One statement of a rule.
struct Clause {
  enum class Kind : uint8_t {
    FirstRoot,
    FurtherRoot,  ///< Found by following the readers of one of `anchors`.
    Inside,       ///< `match v @ P` on the bound `v`, which is the only anchor.
    Statement,
  };
  /// A variable that earlier clauses bind, and the most ops between it and this root.
  struct Anchor {
    uint32_t slot = 0;
    uint32_t depth = 0;
  };

  Kind kind = Kind::Statement;
  const Statement* statement = nullptr;
  Pattern pattern;
  std::vector<Anchor> anchors;
  /// The last earlier root whose pattern is this one with other names. This root must follow it in the graph.
  int twin = -1;
  /// No `match` follows.
  bool completes_match = false;
};

/// A `rule` item; one for each op if it has a `for`.
struct Rule {
  const RuleItem* item = nullptr;
  const Module* module = nullptr;
  /// What the name after `for` stands for.
  OpFamily* stamped_op = nullptr;
  std::vector<Statement> statements;
  std::vector<Clause> clauses;
  uint32_t frame_size = 0;
  /// The names that its patterns and `let`s bind, with their slots.
  std::vector<std::pair<std::string_view, uint32_t>> variables;

  /// It only finds: it has no actions, and its names need not be used.
  bool is_query = false;

  std::string_view name() const { return item->name.text; }
  /// It ends the run where it matches.
  bool stops() const { return statements.back().kind == Statement::Kind::Error; }
};

struct Step {
  enum class Kind : uint8_t {
    Sequence,
    Repeat,  ///< Its steps, until none changes anything.
    Opset,   ///< As `Repeat`, while moving to opset `number`.
    Sweep,   ///< `rules`, tried once at each node; inside a repeat, until they settle.
    Pass,    ///< The native pass with index `number`.
  };

  Kind kind = Kind::Sequence;
  Span span;
  int number = 0;
  std::vector<const Rule*> rules;
  std::vector<Step> steps;
};

struct Test {
  const TestItem* item = nullptr;
  const GraphItem* graph = nullptr;
  Step steps;
  /// The graph's inputs are its first variables.
  Pattern expected;
  uint32_t frame_size = 0;
};

/// One file.
struct Module {
  std::unique_ptr<File> file;
  /// Its name in the standard library, or "".
  std::string_view library_name;
  std::vector<Module*> imports;
  std::deque<Rule> rules;
  std::vector<Test> tests;
  /// What applying the file runs.
  Step main;

  const std::string& path() const { return file->source->path; }
};

struct Program {
  /// Each after those that it imports.
  std::vector<std::unique_ptr<Module>> modules;
  /// The files that were asked for, in order.
  std::vector<const Module*> roots;
  OpTable ops;
  /// The library's op tables that are loaded.
  std::vector<std::string_view> tables;
  /// Declarations made up for ops that have none.
  std::deque<OpItem> implied_ops;

  /// Whether the library has an op table for `domain` that this program did not load.
  bool lacks_table(std::string_view domain) const;
};

/// A function that the host provides. Calls refer to it by its index.
struct NativeSignature {
  static constexpr int kAny = INT32_MAX;
  std::string name;
  int fewest = 0;
  int most = 0;
};

struct Request {
  /// A path or `std/NAME`, with the text if it is not to be read.
  struct Root {
    std::string path;
    std::optional<std::string> text;
  };

  std::vector<Root> roots;
  /// Domains to load the library's op tables for, besides those that the files use.
  std::vector<std::string> domains;
  std::vector<NativeSignature> functions;
  std::vector<std::string> passes;
  /// Also check the tests of library files among the roots. Those of other files always are.
  bool library_tests = false;
  /// The rules of the roots are queries.
  bool queries = false;
  /// Gives a file's text; `read_file` if empty.
  std::function<std::string(const std::string& path)> read;
};

/// Loads, parses and checks the files. Throws `Error` with all the mistakes found.
std::unique_ptr<Program> compile(const Request& request);

}  // namespace opgraft::lang
