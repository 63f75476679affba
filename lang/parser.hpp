#pragma once

#include <memory>
#include <vector>

#include "lang/ast.hpp"

namespace opgraft::lang {

/// The deepest that a syntax tree may be, chains of operators included, so that later stages may recurse on it.
/// It leaves room for the text of a model whose bodies nest as deep as they may.
constexpr int kMaxSyntaxDepth = 500;

/// Takes `graph` items a statement at a time, so that the tree of a large one is never whole in memory.
class GraphSink {
 public:
  virtual ~GraphSink() = default;
  /// The graph has no statements. No `close` follows if it has a syntax error.
  virtual void open(GraphItem& graph) = 0;
  virtual void add(Statement& statement) = 0;
  virtual void close() = 0;
};

/// After a syntax error it adds a diagnostic, leaves that item out and goes on at the next one.
std::unique_ptr<File> parse(Source source, std::vector<Diagnostic>& diagnostics, GraphSink* sink = nullptr);

/// For a file of the library, which is known to parse and to indent all but the first and last lines of a test. Its
/// tests are half of it, and every run would pay for them.
std::unique_ptr<File> parse_without_tests(Source source);

}  // namespace opgraft::lang
