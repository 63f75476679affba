#include "lang/format.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "lang/layout.hpp"
#include "lang/operators.hpp"
#include "lang/parser.hpp"
#include "lang/quote.hpp"
#include "lang/scan.hpp"

namespace opgraft::lang {
namespace {

using Break = Joint::Break;
using Kind = Expr::Kind;

constexpr int kBlockIndent = 2;
constexpr int kHangingIndent = 4;
/// A value moves below its `=` to stay on one line; arguments move below their call only to save two.
constexpr int kCostAfterEquals = Joint::kLineCost - 1;
constexpr int kCostAfterBracket = 2 * Joint::kLineCost - 1;

/// The number of line breaks in the space before `offset`.
ptrdiff_t breaks_before(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const std::string_view space = before.substr(before.find_last_not_of(" \t\r\n") + 1);
  return std::count(space.begin(), space.end(), '\n');
}

std::vector<Comment> comments_in(std::string_view text) {
  std::vector<Comment> comments;
  for (size_t at = text.find_first_of("#\"`"); at < text.size(); at = text.find_first_of("#\"`", at + 1)) {
    const size_t begin = std::exchange(at, end_of_comment_or_quote(text, at));
    if (text[begin] != '#') continue;
    const std::string_view line = text.substr(begin, at - begin);
    const ptrdiff_t breaks = breaks_before(text, begin);
    const bool opens_file = comments.empty() && text.find_first_not_of(" \t\xEF\xBB\xBF") == begin;
    comments.push_back({line.substr(0, line.find_last_not_of(" \t\r") + 1), static_cast<uint32_t>(begin),
                        breaks == 0 && !opens_file, breaks > 1});
  }
  return comments;
}

const OperatorSyntax& syntax_of(const Expr& expr, std::span<const OperatorSyntax> table) {
  return *std::find_if(table.begin(), table.end(),
                       [&](const OperatorSyntax& row) { return row.kind == expr.kind && row.op == expr.op; });
}

std::string written(const Name& name) { return std::string(name.span.text()); }

/// The name of a call or a keyword.
std::string name_of(const Expr& expr) {
  return expr.span.text()[0] == '`' ? quote_name(expr.text) : std::string(expr.text);
}

void add(Box& parent, Joint joint, Box part) {
  part.joint = std::move(joint);
  parent.parts.push_back(std::move(part));
}

void add(Box& parent, Box part) { parent.parts.push_back(std::move(part)); }
void add(Box& parent, std::string text) { parent.parts.push_back({std::move(text)}); }

Box join(std::string before, Box box, std::string after = {}) {
  Box joined{std::move(before)};
  add(joined, std::move(box));
  if (!after.empty()) add(joined, std::move(after));
  return joined;
}

/// Turns a tree into boxes, in the order of the source: each place where a line may break takes the comments that
/// were written before it, so none is lost and none passes another.
class Formatter {
 public:
  explicit Formatter(const File& file) : file_(file), text_(file.source->text), comments_(comments_in(text_)) {}

  Box file() {
    std::vector<Entry> entries;
    list_items(entries, file_.imports, file_.rules, file_.patterns, file_.functions, file_.ops, file_.pipelines,
               file_.graphs, file_.tests);
    std::sort(entries.begin(), entries.end(),
              [](const Entry& a, const Entry& b) { return a.item->span.begin < b.item->span.begin; });
    Box box;
    uint32_t previous_end = 0;
    bool after_block = false;
    for (const Entry& entry : entries) {
      Joint joint = line(entry.item->span.begin, 0);
      part_from_previous(joint, previous_end);
      if (std::exchange(after_block, entry.is_block) || entry.is_block) set_apart(joint);
      add(box, std::move(joint), entry.format(*this, *entry.item));
      previous_end = entry.item->span.end;
    }
    add(box, joint(Break::Always, static_cast<uint32_t>(text_.size()), 0), {});
    return box;
  }

 private:
  struct Entry {
    const Item* item;
    Box (*format)(Formatter&, const Item&);
    /// It always takes several lines, and has a blank line on either side.
    bool is_block;
  };

  template <typename... Items>
  static void list_items(std::vector<Entry>& entries, const std::vector<Items>&... lists) {
    const auto list = [&]<typename T>(const std::vector<T>& items) {
      for (const T& item : items) {
        entries.push_back({&item, [](Formatter& self, const Item& it) { return self.item(static_cast<const T&>(it)); },
                           std::is_same_v<T, RuleItem> || std::is_same_v<T, TestItem> || std::is_same_v<T, GraphItem>});
      }
    };
    (list(lists), ...);
  }

  /// A comment from the end of one item must not become the doc of the next.
  static void part_from_previous(Joint& joint, uint32_t previous_end) {
    bool is_stray = false;
    for (Comment& comment : joint.comments) {
      comment.after_blank |= is_stray && comment.offset >= previous_end;
      is_stray = comment.offset < previous_end && !comment.trailing;
    }
    joint.blank_line |= is_stray;
  }

  /// The blank line goes above the comments that belong to the item.
  static void set_apart(Joint& joint) {
    const auto own =
        std::find_if(joint.comments.begin(), joint.comments.end(), [](const Comment& c) { return !c.trailing; });
    (own == joint.comments.end() ? joint.blank_line : own->after_blank) = true;
  }

  /// Before what starts at `offset`.
  Joint joint(Break breaks, uint32_t offset, int indent, bool space = true) {
    Joint result{breaks, space, indent};
    for (; next_comment_ < comments_.size() && comments_[next_comment_].offset < offset; ++next_comment_) {
      Comment& comment = result.comments.emplace_back(comments_[next_comment_]);
      comment.trailing &= result.comments.size() == 1;
    }
    return result;
  }

  /// Before an item or a statement.
  Joint line(uint32_t offset, int indent) {
    Joint result = joint(Break::Always, offset, indent);
    result.blank_line = breaks_before(text_, offset) > 1;
    return result;
  }

  /// Adds `prefix` and an expression, perhaps on a new line.
  void add_filled(Box& box, std::string prefix, const Expr& expr, int indent = 0) {
    Joint before = joint(Break::IfFull, expr.span.begin, indent);
    add(box, std::move(before), join(std::move(prefix), expression(expr)));
  }

  void add_value(Box& box, const Expr& value) {
    add(box, " =");
    if (value.kind == Kind::Body && !value.parenthesized) {
      add(box, " ");
      return add_body(box, *value.body);
    }
    Joint before = joint(Break::IfCheaper, value.span.begin, kHangingIndent);
    before.cost = kCostAfterEquals;
    add(box, std::move(before), expression(value));
  }

  static uint32_t start_of(const Expr& expr) { return expr.span.begin; }
  static uint32_t start_of(const Parameter& parameter) { return parameter.name.span.begin; }
  static uint32_t start_of(const StepSyntax& step) { return step.name.span.begin; }

  /// As many on each line as fit.
  template <typename T>
  Box commas(std::span<const T> elements) {
    Box box;
    for (const T& element : elements) {
      Joint before;
      if (!box.parts.empty()) {
        add(box, ",");
        before = joint(Break::IfFull, start_of(element), 0);
      }
      add(box, std::move(before), this->element(element));
    }
    return box;
  }

  template <typename T>
  Box bracketed(std::string opener, std::span<const T> elements, std::string closer) {
    Box box{std::move(opener)};
    if (!elements.empty()) {
      Joint before = after_bracket(start_of(elements[0]));
      add(box, std::move(before), commas(elements));
    }
    add(box, std::move(closer));
    return box;
  }

  Joint after_bracket(uint32_t offset) {
    Joint result = joint(Break::IfCheaper, offset, kHangingIndent, false);
    result.cost = kCostAfterBracket;
    return result;
  }

  Box element(const Expr& expr) { return expression(expr); }

  Box element(const Parameter& parameter) {
    Box box{(parameter.variadic ? "*" : "") + written(parameter.name)};
    if (parameter.stored_name) box.text += " " + written(*parameter.stored_name);
    if (parameter.optional) box.text += "?";
    if (parameter.type) add(box, join(": ", expression(*parameter.type)));
    if (parameter.fallback) add_value(box, *parameter.fallback);
    return box;
  }

  Box element(const StepSyntax& step) {
    Box box{written(step.name)};
    if (step.kind == StepSyntax::Kind::Opset) box.text += " " + std::to_string(step.version);
    if (step.kind != StepSyntax::Kind::Named) add_steps(box, step.steps, 0);
    return box;
  }

  Box expression(const Expr& expr) { return expr.parenthesized ? join("(", bare(expr), ")") : bare(expr); }

  Box bare(const Expr& expr) {
    const std::span<const Expr> children = expr.children;
    switch (expr.kind) {
      case Kind::List:
        if (expr.span.text()[0] == '[') return bracketed("[", children, "]");
        return bracketed("(", children, children.size() == 1 && children[0].kind != Kind::Spread ? ",)" : ")");
      case Kind::Call: return bracketed(name_of(expr) + "(", children, ")");
      case Kind::Spread: return join("*", expression(children[0]));
      case Kind::SpreadNamed: return join("**", expression(children[0]));
      case Kind::Optional: return join("", expression(children[0]), "?");
      case Kind::Unary:
      case Kind::Shared:
      case Kind::Near: {
        const std::string word(syntax_of(expr, kPrefixOperators).text);
        return join(word.size() > 1 ? word + " " : word, expression(children[0]));
      }
      default: return children.empty() && !expr.body ? Box{std::string(expr.span.text())} : compound(expr);
    }
  }

  Box compound(const Expr& expr) {
    const std::span<const Expr> children = expr.children;
    Box box;
    if (expr.kind == Kind::Body) {
      add_body(box, *expr.body);
    } else if (expr.kind == Kind::Keyword) {
      box.text = name_of(expr);
      add_value(box, children[0]);
    } else if (expr.kind == Kind::Binary) {
      add_chain(box, expr);
    } else {
      add(box, expression(children[0]));
      add_rest(box, expr.kind, children.subspan(1));
    }
    return expr.kind == Kind::Comprehension ? join("[", std::move(box), "]") : box;
  }

  /// All but the first child.
  void add_rest(Box& box, Kind kind, std::span<const Expr> rest) {
    switch (kind) {
      case Kind::Index: return add(box, bracketed("[", rest, "]"));
      case Kind::Noted: return add_notes(box, rest);
      case Kind::Typed: return add(box, join(": ", expression(rest[0])));
      case Kind::Bind: return add(box, join(" @ ", expression(rest[0])));
      case Kind::Slice:
        add(box, join("[", expression(rest[0]), ":"));
        add(box, expression(rest[1]));
        if (!rest[2].span.text().empty()) add(box, join(":", expression(rest[2])));
        return add(box, "]");
      case Kind::Conditional: return add_branches(box, rest);
      case Kind::Comprehension:
        add_filled(box, "for ", rest[0]);
        add(box.parts.back(), join(" in ", expression(rest[1])));
        if (rest.size() > 2) add_filled(box, "if ", rest[2]);
        return;
      default: return add_alternatives(box, rest);
    }
  }

  /// A chain of `else`s that needs several lines has one for each case, all at one depth.
  void add_branches(Box& box, std::span<const Expr> rest) {
    const auto continues = [](const Expr& expr) { return expr.kind == Kind::Conditional && !expr.parenthesized; };
    add_filled(box, "if ", rest[0]);
    if (!continues(rest[1])) return add_filled(box, "else ", rest[1]);
    const Expr* next = &rest[1];
    for (; continues(*next); next = &next->children[2]) {
      Joint before = joint(Break::Together, next->span.begin, 0);
      Box branch = join("else ", expression(next->children[0]));
      add_filled(branch, "if ", next->children[1], kHangingIndent);
      add(box, std::move(before), std::move(branch));
    }
    Joint before = joint(Break::Together, next->span.begin, 0);
    add(box, std::move(before), join("else ", expression(*next)));
  }

  /// Types fill their lines, and patterns get one each. The bars hang to the left, so that the alternatives line up.
  void add_alternatives(Box& box, std::span<const Expr> rest) {
    const bool are_words =
        std::all_of(rest.begin(), rest.end(), [](const Expr& each) { return each.children.empty(); });
    for (const Expr& alternative : rest) {
      Joint before = joint(are_words ? Break::IfFull : Break::Together, alternative.span.begin, -2);
      add(box, std::move(before), join("| ", expression(alternative)));
    }
  }

  void add_notes(Box& box, std::span<const Expr> notes) {
    add(box, {Break::IfCheaper, true, kHangingIndent}, bracketed("with (", notes, ")"));
  }

  /// Operators of one precedence, as one row.
  void add_chain(Box& box, const Expr& expr) {
    const OperatorSyntax& syntax = syntax_of(expr, kInfixOperators);
    const Expr& left = expr.children[0];
    if (left.kind == Kind::Binary && !left.parenthesized &&
        syntax_of(left, kInfixOperators).precedence == syntax.precedence) {
      add_chain(box, left);
    } else {
      add(box, expression(left));
    }
    add_filled(box, std::string(syntax.text) + " ", expr.children[1]);
  }

  Box statement(const Statement& statement) {
    constexpr std::array<std::string_view, 6> kWords = {"match ", "where ", "let ", "emit ", "output ", "error "};
    Box box{std::string(kWords[static_cast<size_t>(statement.kind)])};
    const bool assigns = statement.kind == Statement::Kind::Let || statement.kind == Statement::Kind::Output;
    add(box, expression(assigns ? statement.target : statement.value));
    if (statement.type) add(box, join(": ", expression(*statement.type)));
    if (assigns) add_value(box, statement.value);
    return box;
  }

  void add_closer(Box& box, uint32_t end, Break breaks) {
    Joint before = joint(breaks, end, 0, breaks != Break::Never);
    before.comment_indent = kBlockIndent;
    add(box, std::move(before), {"}"});
  }

  /// With `inline_one`, a single statement may share the line of the braces.
  void add_block(Box& box, const std::vector<Statement>& statements, const Item& owner, bool inline_one) {
    add(box, " {");
    for (const Statement& entry : statements) {
      Joint before = line(entry.span.begin, kBlockIndent);
      if (&entry == statements.data()) {
        (before.comments.empty() ? before.blank_line : before.comments[0].after_blank) = false;
        if (inline_one && statements.size() == 1) before.breaks = Break::Together;
      }
      add(box, std::move(before), statement(entry));
    }
    add_closer(box, owner.span.end, statements.empty() ? Break::Never : Break::Together);
  }

  void add_steps(Box& box, std::span<const StepSyntax> steps, uint32_t end) {
    add(box, " {");
    if (!steps.empty()) {
      Joint before = joint(Break::Together, start_of(steps[0]), kBlockIndent);
      add(box, std::move(before), commas(steps));
    }
    add_closer(box, end, steps.empty() ? Break::Never : Break::Together);
  }

  void add_graph(Box& box, std::string opening, const GraphItem& graph, bool inline_one) {
    add(box, join(std::move(opening), operands(graph.inputs, graph.attributes)));
    if (!graph.notes.empty()) add_notes(box, graph.notes);
    for (const OpsetImport& opset : graph.opsets) {
      const std::string domain = written(opset.domain);
      add(box, {Break::IfCheaper, true, kHangingIndent},
          {"opset " + domain + (domain.empty() ? "" : " ") + std::to_string(opset.version)});
      if (!opset.notes.empty()) add_notes(box, opset.notes);
    }
    add_block(box, graph.statements, graph, inline_one);
  }

  void add_body(Box& box, const GraphItem& graph) { add_graph(box, "graph " + written(graph.name), graph, true); }

  static Box item(const ImportItem& import) { return {"import " + written(import.name)}; }

  Box item(const RuleItem& rule) {
    Box box{"rule " + written(rule.name) + (rule.changes_results ? " changes_results" : "")};
    if (rule.variable) add(box, join(" for " + written(*rule.variable) + " in ", expression(rule.ops)));
    add_block(box, rule.statements, rule, false);
    return box;
  }

  Box item(const PatternItem& pattern) {
    Box box = join("", bracketed<Parameter>("pattern " + written(pattern.name) + "(", pattern.parameters, ")"));
    add_value(box, pattern.body);
    return box;
  }

  Box item(const FunctionItem& function) {
    Box box = join("", bracketed<Parameter>("fn " + written(function.name) + "(", function.parameters, ")"));
    if (!function.statements.empty() && function.statements[0].span.end == function.span.end) {
      add_value(box, function.statements[0].value);
    } else {
      add_block(box, function.statements, function, false);
    }
    return box;
  }

  Box operands(std::span<const Parameter> inputs, std::span<const Parameter> attributes) {
    Box box = commas(inputs);
    if (!attributes.empty()) {
      box = join("", std::move(box), ";");
      Joint before = joint(Break::IfFull, start_of(attributes[0]), 0);
      add(box, std::move(before), commas(attributes));
    }
    return join("(", std::move(box), ")");
  }

  Box op_heading(const OpItem& op) {
    Box names{written(op.name)};
    for (const Name& other : op.others) {
      add(names, ",");
      add(names, joint(Break::IfFull, other.span.begin, 0), {written(other)});
    }
    Box box = join(op.extends ? "extend " : "op ", std::move(names));
    if (op.stored_name) add(box, " " + written(*op.stored_name) + " ");
    if (!op.type_variables.empty()) add(box, join("<", commas<Parameter>(op.type_variables), ">"));
    add(box, {Break::IfCheaper, false, kHangingIndent, kCostAfterBracket}, operands(op.inputs, op.attributes));
    return box;
  }

  /// The outputs, the opsets and the traits.
  Box op_results(const OpItem& op) {
    Box box;
    if (!op.extends) {
      add(box,
          op.outputs.size() == 1 ? join("-> ", element(op.outputs[0])) : bracketed<Parameter>("-> (", op.outputs, ")"));
    }
    const auto add_word = [&box](std::string word) {
      add(box, box.parts.empty() ? Joint{} : Joint{Break::IfCheaper, true}, {std::move(word)});
    };
    if (const auto [first, last] = op.opsets; first != OpsetRange{}.first || last != OpsetRange::kOpen) {
      add_word("opset " + std::to_string(first) + ".." + (last == OpsetRange::kOpen ? "" : std::to_string(last)));
    }
    for (const Name& trait : op.traits) add_word(written(trait));
    return box;
  }

  Box item(const OpItem& op) {
    Box signature = op_heading(op);
    if (Box results = op_results(op); !results.parts.empty()) {
      add(signature, {Break::IfFull, true, kHangingIndent}, std::move(results));
    }
    if (op.spelling_of) add_filled(signature, "is ", *op.spelling_of, kHangingIndent);
    Box box = join("", std::move(signature));
    if (!op.type_rule.empty()) add_block(box, op.type_rule, op, true);
    return box;
  }

  Box item(const PipelineItem& pipeline) {
    Box box{"pipeline " + written(pipeline.name)};
    add_steps(box, pipeline.steps, pipeline.span.end);
    return box;
  }

  Box item(const GraphItem& graph) {
    Box box;
    add_graph(box, "graph " + written(graph.name), graph, false);
    return box;
  }

  Box item(const TestItem& test) {
    Box box{"test " + written(test.name) + " {"};
    add(box, joint(Break::Always, (test.given_name ? test.given_name->span : test.given.span).begin, kBlockIndent), {});
    if (test.given_name) {
      add(box.parts.back(), "given " + written(*test.given_name));
    } else {
      add_graph(box.parts.back(), "given ", test.given, true);
    }
    add(box, joint(Break::Always, start_of(test.steps[0]), kBlockIndent), {"apply "});
    add(box.parts.back(), commas<StepSyntax>(test.steps));
    add(box, joint(Break::Always, test.expected.span.begin, kBlockIndent),
        {test.expect == TestItem::Expect::Error ? "expect error " : "expect "});
    add(box.parts.back(), expression(test.expected));
    add_closer(box, test.span.end, Break::Always);
    return box;
  }

  const File& file_;
  std::string_view text_;
  std::vector<Comment> comments_;
  size_t next_comment_ = 0;
};

std::string with_crlf(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\n') result += '\r';
    result += letter;
  }
  return result;
}

}  // namespace

std::string format_source(Source source, int columns) {
  std::vector<Diagnostic> diagnostics;
  const std::unique_ptr<File> file = parse(std::move(source), diagnostics);
  if (!diagnostics.empty()) throw Error(std::move(diagnostics));
  const std::string text = lay_out(Formatter(*file).file(), columns);
  return file->source->text.find("\r\n") == std::string::npos ? text : with_crlf(text);
}

}  // namespace opgraft::lang
