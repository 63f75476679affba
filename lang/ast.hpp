#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lang/source.hpp"

/// A file as it was written. Its texts are views of its source or of `File::strings`.
namespace opgraft::lang {

struct GraphItem;

enum class Operator : uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Modulo,
  Join,
  OrElse,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  In,
  NotIn,
  And,
  Or,
  Not,
  Negate,
};

/// What the checker found that a name or a call means.
struct Meaning {
  enum class Kind : uint8_t { Unresolved, Local, DType, Dim, Function, Builtin, Op, UndeclaredOp };

  Kind kind = Kind::Unresolved;
  /// A slot of the frame, a dtype's number, a builtin's index, or (on a keyword) the index of the operand.
  uint32_t index = 0;
  /// The `FunctionItem` or the `OpFamily`.
  const void* target = nullptr;
};

/// An expression, a pattern, a type or the target of a `let`: they share one tree.
struct Expr {
  enum class Kind : uint8_t {
    None,
    Bool,           ///< `integer` is 0 or 1.
    Integer,        ///< Beyond i64 and within u64, it holds the same bits.
    Float,          ///< Also `inf` and `nan`.
    String,         ///< `text`, with its escapes decoded.
    Name,           ///< `text`, which may be dotted, `_`, or written in backticks.
    Unknown,        ///< `?`: an unknown dim or type.
    List,           ///< `[a, b]` or `(a, b)`.
    Call,           ///< `text(children)`.
    Keyword,        ///< `text = child`, in a call.
    Spread,         ///< `*child`, in a call, a list or an index.
    SpreadNamed,    ///< `**child`, in a call.
    Index,          ///< `first[rest]`, with any number of indices: `xs[0]`, `f32[2, 8]`, `f32[]`.
    Slice,          ///< `first[low:high:step]`: four children, `None` where one is left out.
    Unary,          ///< `op child`.
    Binary,         ///< `left op right`. `integer` is 1 if it continues a chain, as the second `<` of `a < b < c`.
    Conditional,    ///< `a if b else c`, with the children in that order.
    Comprehension,  ///< `[element for target in list]`, with the condition of an `if` as a fourth child.
    Body,           ///< `graph (inputs) { statements }`: `body`.
    Noted,          ///< `first with (keywords)`, in a .graph file.
    Either,         ///< Patterns only from here on. `a | b | c`.
    Bind,           ///< `first @ second`; the first is a name or a list of names and a spread.
    Shared,         ///< `shared child`.
    Near,           ///< `~child`.
    Optional,       ///< `child?`; the child is a name.
    Typed,          ///< `first: second`; the first is a name or an `Optional`.
  };

  Kind kind = Kind::None;
  Operator op = Operator::Add;
  bool parenthesized = false;
  /// All of it, without enclosing parentheses. A call's or a keyword's starts at its name.
  Span span;
  std::string_view text;
  int64_t integer = 0;
  double real = 0;
  std::vector<Expr> children;
  std::shared_ptr<GraphItem> body;
  Meaning meaning;
};

struct Name {
  std::string_view text;
  Span span;
};

struct Statement {
  enum class Kind : uint8_t { Match, Where, Let, Emit, Output, Error };

  Kind kind = Kind::Emit;
  Span span;
  /// Of `let target: type = value` and `output target: type = value`.
  Expr target;
  std::optional<Expr> type;
  Expr value;
};

/// `name`, `name?`, `*name`, each with an optional `: type` and `= fallback`.
struct Parameter {
  Name name;
  bool optional = false;
  bool variadic = false;
  /// A pattern: `T`, `ints`, `f16 | f32`, `f32[batch, 8]`.
  std::optional<Expr> type;
  std::optional<Expr> fallback;
  /// `name "stored"`: what files call an attribute, if not `name`.
  std::optional<Name> stored_name;
};

struct Item {
  Name name;
  /// From the keyword to the last token.
  Span span;
  /// The `##` lines above it, without the marks, joined by newlines.
  std::string doc;
};

/// `import "name"`.
struct ImportItem : Item {};

/// `rule name changes_results for variable in [A, B] { .. }` or `for variable in trait`.
struct RuleItem : Item {
  /// On purpose, so nothing compares what it matches with what it emits.
  bool changes_results = false;
  std::optional<Name> variable;
  Expr ops;
  std::vector<Statement> statements;
};

/// `pattern name(parameters) = body`.
struct PatternItem : Item {
  std::vector<Parameter> parameters;
  Expr body;
};

/// `fn name(parameters) { .. }`. The short form, `= value`, is one `emit`.
struct FunctionItem : Item {
  std::vector<Parameter> parameters;
  std::vector<Statement> statements;
  /// Set by the checker.
  uint32_t frame_size = 0;
};

/// `opset first..last`; `last` is `kOpen` when it is left out.
struct OpsetRange {
  static constexpr int kOpen = INT32_MAX;
  int first = 1;
  int last = kOpen;
};

/// `op name "stored name" <T: f16 | f32> (inputs; attributes) -> outputs opset 1..5 traits is Other(..) { .. }`,
/// where all is optional but the name, the operands and the outputs; or
/// `extend name, others (inputs; attributes) opset 1..5 traits { .. }`.
struct OpItem : Item {
  bool extends = false;
  std::vector<Name> others;
  std::optional<Name> stored_name;
  std::vector<Parameter> type_variables;
  std::vector<Parameter> inputs;
  std::vector<Parameter> attributes;
  std::vector<Parameter> outputs;
  OpsetRange opsets;
  std::vector<Name> traits;
  std::optional<Expr> spelling_of;
  std::vector<Statement> type_rule;
};

/// `name`, `repeat { steps }` or `opset version { steps }`.
struct StepSyntax {
  enum class Kind : uint8_t { Named, Repeat, Opset };

  Kind kind = Kind::Named;
  /// The keyword, for a step with braces.
  Name name;
  int version = 0;
  std::vector<StepSyntax> steps;
};

struct PipelineItem : Item {
  std::vector<StepSyntax> steps;
};

/// `opset 13` or `opset ov 8`; the standard domain is "".
struct OpsetImport {
  Name domain;
  int version = 0;
  /// The keywords of its `with`, in a .graph file.
  std::vector<Expr> notes;
};

/// `graph name(inputs) opset 13 opset ov 8 { .. }`; also a test's `given` and a `Body`, which have no name.
struct GraphItem : Item {
  std::vector<Parameter> inputs;
  /// In a .graph file: a function's parameters, after a `;`, and the keywords of the `with` after the inputs.
  std::vector<Parameter> attributes;
  std::vector<Expr> notes;
  std::vector<OpsetImport> opsets;
  std::vector<Statement> statements;
  /// Set by the checker. A `Body` shares the frame of the graph around it.
  uint32_t frame_size = 0;
  uint32_t first_input_slot = 0;
};

/// `test "name" { given graph  apply steps  expect .. }`.
struct TestItem : Item {
  enum class Expect : uint8_t {
    Pattern,    ///< `expect P`, or `expect (P, Q)` with one pattern for each output.
    Unchanged,  ///< `expect unchanged`.
    Error,      ///< `expect error "part of the message"`.
  };

  /// `given name`, or else the graph is written in place.
  std::optional<Name> given_name;
  GraphItem given;
  std::vector<StepSyntax> steps;
  Expect expect = Expect::Pattern;
  Expr expected;
};

struct File {
  std::unique_ptr<const Source> source;
  /// Decoded strings and names.
  std::deque<std::string> strings;
  /// The `##` lines that open the file, when a blank line follows them.
  std::string doc;
  std::vector<ImportItem> imports;
  std::vector<RuleItem> rules;
  std::vector<PatternItem> patterns;
  std::vector<FunctionItem> functions;
  std::vector<OpItem> ops;
  std::vector<PipelineItem> pipelines;
  std::vector<GraphItem> graphs;
  std::vector<TestItem> tests;
};

}  // namespace opgraft::lang
