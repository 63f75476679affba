#pragma once

#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "lang/ast.hpp"
#include "lang/operators.hpp"
#include "lang/parser.hpp"

namespace opgraft::lang {

/// The grammar's actions. Finished parts wait on stacks until the construct around them ends and takes them, so each
/// list of the tree is allocated once, at its final size. Mistakes throw `SyntaxError`, after which the builder is
/// of no more use. A `text` is what the grammar matched, as a view of the source.
class TreeBuilder {
 public:
  TreeBuilder(File& file, GraphSink* sink) : file_(file), source_(*file.source), sink_(sink) {}

  bool in_pattern() const { return in_pattern_; }
  uint32_t item_begin() const { return item_.span.begin; }
  [[noreturn]] void fail_expecting(std::string_view what, const char* position) const;

  // Tokens.
  void end_token(std::string_view gap) { gap_ = gap; }
  void read_name(std::string_view text);
  void no_name(std::string_view text) { name_ = {{}, span_of(text)}; }
  void read_version(std::string_view text);
  void open(std::string_view text);
  void comma() { brackets_.back().has_comma = true; }
  void close();

  // Expressions and patterns.
  void enter_expression() { in_pattern_ = false; }
  void enter_pattern() { in_pattern_ = true; }
  void absent(std::string_view text) { push(Expr::Kind::None, span_of(text)); }
  void unknown(std::string_view text) { push(Expr::Kind::Unknown, span_of(text)); }
  void number(std::string_view text);
  void string(std::string_view text);
  void push_name() { push(Expr::Kind::Name, name_.span).text = name_.text; }
  void push_word();
  void call();
  void keyword();
  void spread(std::string_view text) { combine(Expr::Kind::Spread, 1, offset_of(text)); }
  void spread_named(std::string_view text) { combine(Expr::Kind::SpreadNamed, 1, offset_of(text)); }
  void group();
  void list() { combine(Expr::Kind::List, enclosed(), closed_.offset); }
  void comprehension();
  void index() { combine(Expr::Kind::Index, enclosed() + 1); }
  void slice();
  void noted() { combine(Expr::Kind::Noted, enclosed() + 1); }
  void optional();
  void typed();
  void body(std::string_view text);
  void begin_chain() { pending_.emplace_back(); }
  void prefix(std::string_view text);
  void infix(std::string_view text);
  void end_chain();
  void begin_conditional(std::string_view text);
  void end_conditional();

  // Statements.
  template <Statement::Kind Kind>
  void begin_statement(std::string_view text) {
    Statement& statement = statements_.emplace_back();
    statement.kind = Kind;
    statement.span = span_of(text);
  }
  void statement_target() { statements_.back().target = pop(); }
  void statement_type() { statements_.back().type = pop(); }
  void end_statement();

  // Parts of items.
  void parameter() { parameters_.emplace_back().name = name_; }
  void variadic_parameter() { parameters_.push_back({.name = name_, .variadic = true}); }
  void parameter_optional() { parameters_.back().optional = true; }
  void parameter_type() { parameters_.back().type = pop(); }
  void parameter_fallback() { parameters_.back().fallback = pop(); }
  void step() { steps_.push_back({.name = name_}); }
  void opset_step() { steps_.push_back({StepSyntax::Kind::Opset, name_, version_}); }
  void nested_steps();
  void begin_graph(std::string_view text);
  void name_graph() { graphs_.back().name = name_; }
  void graph_inputs() { graphs_.back().inputs = take(parameters_, brackets_.back().parameters); }
  void graph_attributes() { graphs_.back().attributes = take(parameters_, closed_.parameters); }
  void graph_notes() { graphs_.back().notes = pop_enclosed(); }
  void opset_notes() { graphs_.back().opsets.back().notes = pop_enclosed(); }
  void stream_graph();
  void opset_import() { graphs_.back().opsets.push_back({name_, version_}); }
  void graph_statements();
  void rule_changes_results() { rule_.changes_results = true; }
  void rule_variable() { rule_.variable = name_; }
  void rule_ops() { rule_.ops = pop(); }
  void op_other() { op_.others.push_back(name_); }
  void parameter_stored_name() { parameters_.back().stored_name = name_; }
  void op_stored_name() { op_.stored_name = name_; }
  void op_type_variables() { op_.type_variables = take(parameters_); }
  void op_inputs() { op_.inputs = take(parameters_); }
  void op_attributes() { op_.attributes = take(parameters_); }
  void op_outputs() { op_.outputs = take(parameters_); }
  void op_first_opset() { op_.opsets = {version_, version_}; }
  void op_open_range() { op_.opsets.last = OpsetRange::kOpen; }
  void op_last_opset(std::string_view text);
  void op_trait() { op_.traits.push_back(name_); }
  void op_spelling() { op_.spelling_of = pop(); }
  void op_type_rule() { op_.type_rule = take(statements_); }
  void test_given_name() { test_.given_name = name_; }
  void test_given() { test_.given = pop_graph(); }
  void expect_unchanged(std::string_view text);
  void expect_error();
  void expect_pattern() { test_.expected = pop(); }

  // Items.
  void begin_item(std::string_view text);
  void name_item() { item_.name = name_; }
  void end_import() { file_.imports.push_back({end_item()}); }
  void end_rule();
  void end_pattern() { file_.patterns.push_back({end_item(), take(parameters_), pop()}); }
  void end_function() { file_.functions.push_back({end_item(), take(parameters_), take(statements_)}); }
  void end_op();
  void end_extend();
  void end_pipeline() { file_.pipelines.push_back({end_item(), take(steps_)}); }
  void end_graph();
  void end_test();

 private:
  struct Operand {
    Expr expr;
    /// Where it starts, with any parentheses around it.
    uint32_t begin = 0;
    int depth = 1;
  };

  /// An operator that waits for its right operand. One without syntax marks the start of a chain.
  struct Pending {
    const OperatorSyntax* syntax = nullptr;
    uint32_t offset = 0;
    bool is_prefix = false;
  };

  /// With the heights of the stacks when it opened.
  struct Bracket {
    uint32_t offset = 0;
    size_t operands = 0, parameters = 0, statements = 0, steps = 0;
    bool has_comma = false;
    /// Of the deepest expression that has left the stack since, so that a body counts what its statements hold.
    int depth = 0;
  };

  template <typename T>
  static std::vector<T> take(std::vector<T>& stack, size_t from = 0) {
    const auto first = stack.begin() + static_cast<ptrdiff_t>(from);
    std::vector<T> taken(std::make_move_iterator(first), std::make_move_iterator(stack.end()));
    stack.resize(from);
    return taken;
  }

  uint32_t offset_of(std::string_view text) const { return static_cast<uint32_t>(text.data() - source_.text.data()); }
  Span span_of(std::string_view text) const {
    return {&source_, offset_of(text), offset_of(text) + static_cast<uint32_t>(text.size())};
  }
  /// Up to the end of the last token.
  Span span_from(uint32_t begin) const { return {&source_, begin, offset_of(gap_)}; }
  /// The number of operands between the brackets that closed last.
  size_t enclosed() const { return operands_.size() - closed_.operands; }

  [[noreturn]] static void reject(Span span, std::string message, std::string hint = {});
  static void check_depth(size_t depth, Span span);
  std::string_view unquote(std::string_view text);
  Expr& push(Expr::Kind kind, Span span);
  Expr pop();
  std::vector<Expr> pop_enclosed();
  /// Replaces the top `count` operands by their parent, which starts where the first does unless `begin` is given.
  Expr& combine(Expr::Kind kind, size_t count, std::optional<uint32_t> begin = std::nullopt);
  /// The same, with the name below those operands as the parent's text.
  void combine_named(Expr::Kind kind, size_t count);
  void reduce();
  void reduce_prefix(const Pending& pending);
  GraphItem pop_graph();
  Item end_item();

  File& file_;
  const Source& source_;
  GraphSink* sink_;
  /// The statements of the open item go to the sink.
  bool streams_ = false;
  /// The space after the last token.
  std::string_view gap_;
  Name name_;
  int version_ = 0;
  bool in_pattern_ = false;
  size_t open_conditionals_ = 0;
  Bracket closed_;
  std::vector<Bracket> brackets_;
  std::vector<Operand> operands_;
  std::vector<Pending> pending_;
  std::vector<Parameter> parameters_;
  std::vector<Statement> statements_;
  std::vector<StepSyntax> steps_;
  std::vector<GraphItem> graphs_;
  Item item_;
  RuleItem rule_;
  OpItem op_;
  TestItem test_;
};

}  // namespace opgraft::lang
