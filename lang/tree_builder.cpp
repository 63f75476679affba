#include "lang/tree_builder.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <span>
#include <utility>

#include "lang/syntax_error.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::lang {
namespace {

using Kind = Expr::Kind;

const OperatorSyntax& operator_written(std::string_view text, std::span<const OperatorSyntax> table) {
  return *std::find_if(table.begin(), table.end(), [text](const OperatorSyntax& row) { return row.text == text; });
}

bool is_comparison(const Expr& expr) {
  return expr.kind == Kind::Binary && expr.op >= Operator::Equal && expr.op <= Operator::NotIn;
}

/// Takes one escape, which the grammar has checked, from the front of `text`.
char take_escape(std::string_view& text) {
  const char letter = text[1];
  text.remove_prefix(2);
  if (letter != 'x') return letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter == 't' ? '\t' : letter;
  unsigned char byte = 0;
  std::from_chars(text.data(), text.data() + 2, byte, 16);
  text.remove_prefix(2);
  return static_cast<char>(byte);
}

/// Whether the last quote of a quoted text closes it, and is neither its opener nor escaped.
bool is_closed(std::string_view text) {
  if (text.size() < 2 || text.back() != text.front()) return false;
  text.remove_suffix(1);
  return (text.size() - 1 - text.find_last_not_of('\\')) % 2 == 0;
}

struct Docs {
  /// The first run of `##` lines, if a blank line ends it.
  std::string opening;
  /// Those since the last blank line.
  std::string closing;
};

Docs docs_in(std::string_view gap) {
  Docs docs;
  for (size_t end = gap.find('\n'); end != std::string_view::npos; gap.remove_prefix(end + 1), end = gap.find('\n')) {
    std::string_view line = gap.substr(0, end);
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    line.remove_prefix(std::min(line.find('#'), line.size()));
    if (line.empty()) {
      if (docs.opening.empty()) docs.opening = docs.closing;
      docs.closing.clear();
    } else if (line.starts_with("##")) {
      if (!docs.closing.empty()) docs.closing += '\n';
      docs.closing += line.substr(line.starts_with("## ") ? 3 : 2);
    }
  }
  return docs;
}

}  // namespace

void TreeBuilder::fail_expecting(std::string_view what, const char* position) const {
  Mismatch mismatch{
      .source = &source_, .offset = offset_of({position, position}), .expected = what, .in_pattern = in_pattern_};
  if (!brackets_.empty()) mismatch.opener = brackets_.back().offset;
  if (name_.span.source != nullptr && name_.span.end == offset_of(gap_)) mismatch.previous_name = name_.span;
  throw explain(mismatch);
}

void TreeBuilder::reject(Span span, std::string message, std::string hint) {
  throw SyntaxError{diagnose(span, std::move(message), std::move(hint)), span.begin};
}

void TreeBuilder::check_depth(size_t depth, Span span) {
  if (depth <= kMaxSyntaxDepth) return;
  reject(span, fmt::format("this nests more than {} deep", kMaxSyntaxDepth), "name some of its parts with `let`");
}

std::string_view TreeBuilder::unquote(std::string_view text) {
  if (!is_closed(text)) {
    reject(span_of(text), fmt::format("this {} is never closed", text[0] == '"' ? "string" : "name in backticks"),
           "it must end on the line where it starts; write `\\n` for a line break");
  }
  text = text.substr(1, text.size() - 2);
  if (text.find('\\') == std::string_view::npos) return text;
  std::string& decoded = file_.strings.emplace_back();
  for (size_t escape = text.find('\\'); escape != std::string_view::npos; escape = text.find('\\')) {
    decoded += text.substr(0, escape);
    text.remove_prefix(escape);
    decoded += take_escape(text);
  }
  return decoded += text;
}

void TreeBuilder::read_name(std::string_view text) {
  name_ = {text[0] == '`' || text[0] == '"' ? unquote(text) : text, span_of(text)};
}

void TreeBuilder::read_version(std::string_view text) {
  if (std::from_chars(text.data(), text.data() + text.size(), version_).ec != std::errc{}) {
    reject(span_of(text), "this version is too large");
  }
}

void TreeBuilder::open(std::string_view text) {
  brackets_.push_back({offset_of(text), operands_.size(), parameters_.size(), statements_.size(), steps_.size()});
  check_depth(brackets_.size(), span_of(text));
}

void TreeBuilder::close() {
  closed_ = brackets_.back();
  brackets_.pop_back();
  if (!brackets_.empty()) brackets_.back().depth = std::max(brackets_.back().depth, closed_.depth);
}

Expr& TreeBuilder::push(Kind kind, Span span) {
  Operand& operand = operands_.emplace_back();
  operand.begin = span.begin;
  operand.expr.kind = kind;
  operand.expr.span = span;
  return operand.expr;
}

Expr TreeBuilder::pop() {
  if (!brackets_.empty()) brackets_.back().depth = std::max(brackets_.back().depth, operands_.back().depth);
  Expr expr = std::move(operands_.back().expr);
  operands_.pop_back();
  return expr;
}

std::vector<Expr> TreeBuilder::pop_enclosed() {
  list();
  return pop().children;
}

Expr& TreeBuilder::combine(Kind kind, size_t count, std::optional<uint32_t> begin) {
  const size_t first = operands_.size() - count;
  const Span span = span_from(begin ? *begin : operands_[first].begin);
  std::vector<Expr> children;
  children.reserve(count);
  int depth = 0;
  for (Operand& operand : std::span(operands_).subspan(first)) {
    depth = std::max(depth, operand.depth);
    children.push_back(std::move(operand.expr));
  }
  check_depth(depth + 1, span);
  operands_.resize(first);
  Expr& parent = push(kind, span);
  parent.children = std::move(children);
  operands_.back().depth = depth + 1;
  return parent;
}

void TreeBuilder::combine_named(Kind kind, size_t count) {
  const Operand& name = operands_[operands_.size() - count - 1];
  const std::string_view text = name.expr.text;
  combine(kind, count, name.begin).text = text;
  operands_.erase(operands_.end() - 2);
}

void TreeBuilder::number(std::string_view text) {
  const char* const end = text.data() + text.size();
  uint64_t whole = 0;
  std::from_chars_result result = std::from_chars(text.data(), end, whole);
  if (result.ptr == end) {
    if (result.ec != std::errc{}) reject(span_of(text), "this integer does not fit in 64 bits");
    push(Kind::Integer, span_of(text)).integer = static_cast<int64_t>(whole);
    return;
  }
  result = std::from_chars(text.data(), end, push(Kind::Float, span_of(text)).real);
  if (result.ptr != end) {
    reject(span_of(text), "this is not a number",
           "numbers look like `3`, `0.5` and `1e-6`; other names go in backticks");
  }
  if (result.ec != std::errc{}) reject(span_of(text), "this number is out of the range of f64");
}

void TreeBuilder::string(std::string_view text) { push(Kind::String, span_of(text)).text = unquote(text); }

void TreeBuilder::push_word() {
  const std::string_view word = name_.span.text();
  if (word == "none") {
    push(Kind::None, name_.span);
  } else if (word == "true" || word == "false") {
    push(Kind::Bool, name_.span).integer = word == "true" ? 1 : 0;
  } else if (word == "inf" || word == "nan") {
    using Limits = std::numeric_limits<double>;
    push(Kind::Float, name_.span).real = word == "inf" ? Limits::infinity() : Limits::quiet_NaN();
  } else if (word == "None" || word == "True" || word == "False") {
    reject(name_.span, fmt::format("`{}` is not a value", word),
           fmt::format("write `{}{}`", static_cast<char>(word[0] - 'A' + 'a'), word.substr(1)));
  } else {
    push_name();
  }
}

void TreeBuilder::call() {
  const Expr& callee = operands_[closed_.operands - 1].expr;
  if (callee.kind != Kind::Name) reject(callee.span, fmt::format("`{}` cannot be called", callee.span.text()));
  combine_named(Kind::Call, enclosed());
}

void TreeBuilder::keyword() { combine_named(Kind::Keyword, 1); }

void TreeBuilder::group() {
  if (enclosed() != 1 || closed_.has_comma || operands_.back().expr.kind == Kind::Spread) return list();
  operands_.back().begin = closed_.offset;
  operands_.back().expr.parenthesized = true;
}

void TreeBuilder::comprehension() {
  const Expr& element = operands_[closed_.operands].expr;
  if (element.kind == Kind::Spread) reject(element.span, "the element of a comprehension cannot be spread");
  combine(Kind::Comprehension, enclosed(), closed_.offset);
}

void TreeBuilder::slice() {
  const Expr& low = operands_[closed_.operands].expr;
  if (low.kind == Kind::Spread) reject(low.span, "the bound of a slice cannot be spread");
  combine(Kind::Slice, 4);
}

void TreeBuilder::optional() {
  const Expr& name = operands_.back().expr;
  if (name.kind != Kind::Name) reject(name.span, "only a name can take a `?`", "write `PATTERN | none`");
  combine(Kind::Optional, 1);
}

void TreeBuilder::typed() {
  const Expr& name = operands_[operands_.size() - 2].expr;
  if (name.kind != Kind::Name && name.kind != Kind::Optional) {
    reject(name.span, "only a name can take a type", "write `v @ PATTERN`, and test `v` in a `where`");
  }
  combine(Kind::Typed, 2);
}

void TreeBuilder::body(std::string_view text) {
  Expr& expr = push(Kind::Body, span_from(offset_of(text)));
  expr.body = std::make_shared<GraphItem>(pop_graph());
  expr.body->span = expr.span;
  operands_.back().depth = closed_.depth + 1;
  check_depth(closed_.depth + 1, expr.span);
  in_pattern_ = false;
}

void TreeBuilder::prefix(std::string_view text) {
  pending_.push_back({&operator_written(text, kPrefixOperators), offset_of(text), true});
}

void TreeBuilder::infix(std::string_view text) {
  const OperatorSyntax& syntax = operator_written(text.starts_with("not") ? "not in" : text, kInfixOperators);
  while (syntax.kind != Kind::Bind && pending_.back().syntax != nullptr &&
         pending_.back().syntax->precedence >= syntax.precedence) {
    reduce();
  }
  pending_.push_back({&syntax, offset_of(text)});
}

void TreeBuilder::end_chain() {
  while (pending_.back().syntax != nullptr) reduce();
  pending_.pop_back();
}

void TreeBuilder::reduce() {
  const Pending pending = pending_.back();
  pending_.pop_back();
  if (pending.is_prefix) return reduce_prefix(pending);

  Operand& left = operands_[operands_.size() - 2];
  if (pending.syntax->kind == Kind::Either && left.expr.kind == Kind::Either && !left.expr.parenthesized) {
    left.depth = std::max(left.depth, operands_.back().depth + 1);
    left.expr.span = span_from(left.begin);
    left.expr.children.push_back(pop());
    return check_depth(left.depth, left.expr.span);
  }
  const bool after_comparison = is_comparison(left.expr) && !left.expr.parenthesized;
  Expr& expr = combine(pending.syntax->kind, 2);
  expr.op = pending.syntax->op;
  expr.integer = after_comparison && is_comparison(expr) ? 1 : 0;
}

void TreeBuilder::reduce_prefix(const Pending& pending) {
  Operand& operand = operands_.back();
  const bool beyond_i64 = operand.expr.kind == Kind::Integer && operand.expr.integer < 0;
  if (pending.syntax->op != Operator::Negate || !beyond_i64) {
    combine(pending.syntax->kind, 1, pending.offset).op = pending.syntax->op;
    return;
  }
  // The least i64 has no positive counterpart to negate, so it is one literal.
  const Span span = span_from(pending.offset);
  if (operand.expr.integer != std::numeric_limits<int64_t>::min() || operand.expr.span.text()[0] == '-') {
    reject(span, "this integer does not fit in 64 bits");
  }
  operand.begin = span.begin;
  operand.expr.span = span;
  operand.expr.parenthesized = false;
}

void TreeBuilder::begin_conditional(std::string_view text) {
  check_depth(++open_conditionals_, span_from(offset_of(text)));
}

void TreeBuilder::end_conditional() {
  --open_conditionals_;
  combine(Kind::Conditional, 3);
}

void TreeBuilder::end_statement() {
  Statement& statement = statements_.back();
  statement.span = span_from(statement.span.begin);
  statement.value = pop();
  if (!streams_ || statements_.size() > 1) return;
  sink_->add(statement);
  statements_.clear();
}

void TreeBuilder::stream_graph() {
  streams_ = sink_ != nullptr;
  if (streams_) sink_->open(graphs_.back());
}

void TreeBuilder::nested_steps() {
  std::vector<StepSyntax> inner = take(steps_, closed_.steps);
  StepSyntax& outer = steps_.back();
  if (outer.kind == StepSyntax::Kind::Named) outer.kind = StepSyntax::Kind::Repeat;
  outer.steps = std::move(inner);
}

void TreeBuilder::begin_graph(std::string_view text) {
  GraphItem& graph = graphs_.emplace_back();
  graph.span = graph.name.span = span_of(text.substr(0, 0));
}

void TreeBuilder::graph_statements() { graphs_.back().statements = take(statements_, closed_.statements); }

GraphItem TreeBuilder::pop_graph() {
  GraphItem graph = std::move(graphs_.back());
  graphs_.pop_back();
  graph.span = span_from(graph.span.begin);
  return graph;
}

void TreeBuilder::op_last_opset(std::string_view text) {
  if (version_ < op_.opsets.first) reject(span_from(offset_of(text)), "this range of opsets ends before it starts");
  op_.opsets.last = version_;
}

void TreeBuilder::expect_unchanged(std::string_view text) {
  test_.expect = TestItem::Expect::Unchanged;
  test_.expected.span = span_from(offset_of(text));
}

void TreeBuilder::expect_error() {
  test_.expect = TestItem::Expect::Error;
  test_.expected = pop();
}

void TreeBuilder::begin_item(std::string_view text) {
  item_ = {.span = span_of(text)};
  in_pattern_ = false;
  if (gap_.find("##") == std::string_view::npos) return;
  // What is on the line of the token before belongs to that token.
  const bool opens_file = offset_of(gap_) <= kByteOrderMark.size();
  Docs docs = docs_in(opens_file ? gap_ : gap_.substr(gap_.find('\n') + 1));
  item_.doc = std::move(docs.closing);
  if (opens_file) file_.doc = std::move(docs.opening);
}

Item TreeBuilder::end_item() { return {item_.name, span_from(item_.span.begin), std::move(item_.doc)}; }

void TreeBuilder::end_rule() {
  static_cast<Item&>(rule_) = end_item();
  rule_.statements = take(statements_);
  file_.rules.push_back(std::exchange(rule_, {}));
}

void TreeBuilder::end_op() {
  static_cast<Item&>(op_) = end_item();
  file_.ops.push_back(std::exchange(op_, {}));
}

void TreeBuilder::end_extend() {
  op_.extends = true;
  end_op();
}

void TreeBuilder::end_graph() {
  file_.graphs.emplace_back(pop_graph()).doc = std::move(item_.doc);
  if (std::exchange(streams_, false)) sink_->close();
}

void TreeBuilder::end_test() {
  static_cast<Item&>(test_) = end_item();
  test_.steps = take(steps_);
  file_.tests.push_back(std::exchange(test_, {}));
}

}  // namespace opgraft::lang
