#include "runtime/inspect/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "lang/operators.hpp"
#include "lang/quote.hpp"
#include "lang/scan.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/formats/text/literals.hpp"
#include "runtime/graph/region.hpp"
#include "runtime/inspect/call.hpp"
#include "runtime/support/utf8.hpp"
#include "runtime/tensor/text.hpp"

namespace opgraft::inspect {
namespace {

using lang::Precedence;
using rt::NodeId;
using rt::Object;
using rt::ValueId;
using Kind = Object::Kind;

constexpr std::string_view kPlaceholder = "custom.Fused";
/// A longer expression gets a name and a line of its own.
constexpr size_t kLongExpression = 64;
constexpr size_t kLongestKeptName = 12;
/// A dim up to this is kept in a test with small shapes.
constexpr int64_t kSmallDim = 8;

struct Infix {
  std::string_view op, sign;
  Precedence precedence;
};
constexpr std::array<Infix, 4> kInfixes = {{{"Add", " + ", Precedence::Sum},
                                            {"Sub", " - ", Precedence::Sum},
                                            {"Mul", " * ", Precedence::Product},
                                            {"Div", " / ", Precedence::Product}}};

/// One piece of the slice, said twice: as the rule matches it, and as the test builds it.
struct Term {
  std::string pattern;
  std::string built;
  /// Of the pattern's outermost operator, which is also the built one's unless it is less tight.
  Precedence precedence = Precedence::Prefix;
  bool is_literal = false;
};

Term word(const std::string& text) { return {text, text}; }

Term literal_term(const std::string& text) {
  return {text, text, text.starts_with("1 / ") ? Precedence::Product : Precedence::Prefix, true};
}

Term tightened(Term term, Precedence least) {
  if (term.precedence >= least) return term;
  return {"(" + term.pattern + ")", "(" + term.built + ")"};
}

std::string snake_case(std::string_view name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    const auto letter = static_cast<unsigned char>(name[i]);
    if (i > 0 && std::isupper(letter) != 0 && std::islower(static_cast<unsigned char>(name[i - 1])) != 0) result += '_';
    result += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  }
  return result;
}

std::string as_tuple(const std::vector<std::string>& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

bool has_large_integer(rt::Session& session, const Object& object) {
  if (object.is(Kind::List)) {
    return std::any_of(object.items().begin(), object.items().end(),
                       [&](const Object& item) { return has_large_integer(session, item); });
  }
  if (const rt::Constant constant = rt::constant_of(session, object); constant && is_integer(constant.dtype))
    return !literal_of(session, object) || has_large_integer(session, rt::values_of(session, object));
  return object.is(Kind::Int) && (object.integer() > kSmallDim || object.integer() < -kSmallDim);
}

class Drafter {
 public:
  Drafter(rt::Session& session, const Slice& slice, Fidelity fidelity)
      : session_(session), model_(session.model), slice_(slice), fidelity_(fidelity) {
    for (const NodeId node : slice.nodes) {
      for (const Call::Argument& argument : calls_.emplace(node, call_of(session, node)).first->second.arguments) {
        if (argument.object.is(Kind::Value)) ++reads_[argument.object.value()];
        // A size that the pattern spells out ties the shapes down.
        if (fidelity_ == Fidelity::SmallShapes && has_large_integer(session, argument.object))
          fidelity_ = Fidelity::TrueShapes;
      }
    }
    for (const ValueId value : rt::region_of(model_, slice.nodes).outputs) read_outside_.insert(model_[value].producer);
    for (const NodeId root : slice.roots) read_outside_.erase(root);
    below_first_root_ = cone_of(slice.roots[0]);
  }

  std::string write(std::string_view name) {
    for (const ValueId input : slice_.inputs) add_input(input);
    for (const NodeId node : slice_.nodes) add_node(node);
    std::vector<std::string> outputs;
    outputs.reserve(results_.size());
    for (size_t i = 0; i < results_.size(); ++i)
      outputs.push_back(results_.size() == 1 ? "out" : fmt::format("out{}", i + 1));
    std::vector<std::string> expected(parameters_.begin(), parameters_.begin() + std::ssize(inputs_));
    if (const size_t weights = parameters_.size() - inputs_.size()) expected.emplace_back(weights == 1 ? "_" : "*_");
    const auto one_or_tuple = [](const auto& items) { return items.size() == 1 ? items[0] : as_tuple(items); };
    return fmt::format(R"(op {0}({1}) -> {2}

## Replaces {3}.
rule {4} {{
{5}
  emit {0}({1})  # Write what the match should become.
}}

test {6} {{
  given ({7}){8} {{
{9}    emit {10}
  }}
  apply {4}
  expect {0}({11})
}}
)",
                       kPlaceholder, fmt::join(parameters_, ", "), one_or_tuple(outputs), description(),
                       lang::quote_name(name), fmt::join(match_lines(), "\n"),
                       lang::quote(std::string(name) + " fires"), fmt::join(inputs_, ", "), opsets(),
                       fmt::join(lets_, ""), one_or_tuple(results_), fmt::join(expected, ", "));
  }

 private:
  /// A node that has a line of its own.
  struct Line {
    NodeId node;
    std::string pattern;
  };

  bool is_root(NodeId node) const {
    return std::find(slice_.roots.begin(), slice_.roots.end(), node) != slice_.roots.end();
  }
  size_t reads_of(ValueId value) const { return reads_.contains(value) ? reads_.at(value) : 0; }

  /// The node and all in the slice that it is computed from.
  std::set<NodeId> cone_of(NodeId top) const {
    std::set<NodeId> cone = {top};
    for (auto node = slice_.nodes.rbegin(); node != slice_.nodes.rend(); ++node) {
      if (!cone.contains(*node)) continue;
      for (const ValueId input : model_.inputs(*node)) cone.insert(input ? model_[input].producer : NodeId{});
    }
    return cone;
  }

  std::string description() const {
    const std::string_view last = model_[slice_.roots.back()].name;
    const std::string nodes = slice_.nodes.size() == 1 ? "the node" : fmt::format("the {} nodes", slice_.nodes.size());
    return last.empty() ? nodes + " below" : fmt::format("{} ending at '{}'", nodes, printable(last));
  }

  std::string opsets() const {
    std::string text;
    for (const rt::Opset& opset : model_.opsets) {
      const auto is_of_it = [&](NodeId node) { return model_.op(node).domain == opset.domain; };
      if (opset.domain.empty() || std::any_of(slice_.nodes.begin(), slice_.nodes.end(), is_of_it))
        text += fmt::format(" opset {} {}", opset.domain.empty() ? "" : lang::quote_name(opset.domain), opset.version);
    }
    return text;
  }

  bool is_free(const std::string& name) const {
    constexpr std::array<std::string_view, 11> kWords = {"and",  "or",     "in",    "if",     "else", "for",
                                                         "with", "shared", "const", "number", "graph"};
    const auto is_among = [&](const auto& words) { return std::find(words.begin(), words.end(), name) != words.end(); };
    return !taken_.contains(name) && lang::quote_name(name) == name && !is_among(kWords) &&
           !is_among(lang::kStatementWords) && !dtype_named(name);
  }

  /// The first wish that is free, or else the last with a number.
  std::string claim(std::initializer_list<std::string> wishes) {
    const auto* const wish = std::find_if(wishes.begin(), wishes.end(), [this](const auto& w) { return is_free(w); });
    std::string name = wish != wishes.end() ? *wish : "";
    const std::string& last = *std::rbegin(wishes);
    const std::string stem = lang::quote_name(last + "2").starts_with('`') ? "v" : last;
    for (int number = 2; !is_free(name); ++number) name = stem + std::to_string(number);
    return *taken_.insert(name).first;
  }

  /// The model's name for a value if a person chose it, as they did not `val_17` or `/fc/out`. Otherwise "".
  std::string own_name(ValueId value) const {
    const std::string_view name = model_[value].name;
    const auto is_word = [](char letter) { return (letter >= 'a' && letter <= 'z') || letter == '_'; };
    const bool is_kept =
        name.size() <= kLongestKeptName && !name.starts_with('_') && std::all_of(name.begin(), name.end(), is_word);
    return is_kept ? std::string(name) : "";
  }

  /// Equal dims stay equal, and different ones different.
  std::string type_for_test(rt::Type type) {
    for (rt::Dim& dim : type.shape ? std::span(*type.shape) : std::span<rt::Dim>()) {
      if (!dim.name().empty()) taken_.emplace(dim.name());
      if (fidelity_ != Fidelity::SmallShapes || !dim.is_constant() || dim.constant() <= kSmallDim) continue;
      dim = small_dims_.try_emplace(dim.constant(), kSmallDim + 2 * (std::ssize(small_dims_) + 1)).first->second;
    }
    type.elements.reset();
    return rt::text::type_text(model_.types, session_.model.types.intern(std::move(type)));
  }

  Term add_input(ValueId value, const std::string& wish = "") {
    const std::string type = type_for_test(model_.type(value));
    const std::string name = claim({wish, own_name(value), "x", "y", "z", "x"});
    parameters_.insert(parameters_.begin() + std::ssize(inputs_), name);
    inputs_.push_back(type == "?" ? name : name + ": " + type);
    return terms_[value] = word(name);
  }

  /// `w`, `bias`, `scale`: the operand's name, unless that is a mere letter.
  static std::string role_of(std::string_view operand, size_t rank) {
    const bool is_telling = operand.size() > 1 && operand != "data" && !operand.starts_with("input");
    if (operand.starts_with("input_")) return std::string(operand.substr(operand.find('_') + 1));
    return is_telling ? snake_case(operand) : rank > 1 ? "w" : "b";
  }

  /// Adds a `let` for a constant to the test.
  std::string declare(const rt::Constant& constant, const std::string& role, const std::string& elements) {
    const rt::Shape& shape = constant.stored->shape();
    const std::string type = type_for_test({.kind = rt::Type::Kind::Tensor,
                                            .dtype = constant.dtype,
                                            .shape = std::vector<rt::Dim>(shape.begin(), shape.end())});
    std::string name = claim({role});
    lets_.push_back(fmt::format("    let {}: {} = {}\n", name, type, elements));
    return name;
  }

  std::string elements_for(const rt::Constant& constant, std::string_view role) {
    // Integers are sizes or indices, and a variance is not negative.
    if (!is_float(constant.dtype) && constant.stored->count() <= rt::kMaxTypeElements)
      return rt::text::elements_text(constant.tensor());
    return role == "var" ? "2" : fmt::format("random({})", ++seeds_);
  }

  /// Whether a constant of one element acts as a scalar would, because another operand has as many axes.
  bool acts_as_scalar(NodeId node, const Object& object) const {
    const rt::Tensor& tensor = *rt::constant_of(session_, object).stored;
    if (tensor.count() != 1 || !object.is(Kind::Value)) return tensor.count() == 1;
    const std::vector<ValueId> inputs = model_.inputs(node);
    return session_.has(node, lang::Trait::Elementwise) &&
           std::any_of(inputs.begin(), inputs.end(), [&](ValueId other) {
             const auto& shape = other && other != object.value() ? model_.type(other).shape : std::nullopt;
             return shape && shape->size() >= tensor.shape().size();
           });
  }

  Term constant_term(NodeId node, const Call::Argument& argument, const rt::Constant& constant) {
    const Object& object = argument.object;
    const std::optional<std::string> literal =
        literal_of(session_, acts_as_scalar(node, object) ? rt::uniform_number(constant) : object);
    const std::string role = role_of(argument.name, constant.stored->shape().size());
    const bool is_weight = is_float(constant.dtype) && constant.stored->count() > 1;
    if (literal && !is_weight) {
      Term term = literal_term(*literal);
      if (fidelity_ == Fidelity::TypedNumbers || !object.is(Kind::Value)) term.built = declare(constant, "c", *literal);
      return term;
    }
    if (!object.is(Kind::Value)) return {"_", declare(constant, role, "0")};
    // A test cannot make up so many elements, and the rule then takes any value.
    const bool is_huge = fidelity_ != Fidelity::SmallShapes && constant.stored->count() >= int64_t{rt::kMaxListSize};
    if (is_huge) return add_input(object.value(), role);
    const std::string name = declare(constant, role, elements_for(constant, role));
    parameters_.push_back(name);
    terms_[object.value()] = word(name);
    return {name + ": const", name};
  }

  Term term_of(NodeId node, const Call::Argument& argument) {
    const Object& object = argument.object;
    if (object.is(Kind::Value) && terms_.contains(object.value())) {
      Term term = terms_.at(object.value());
      if (auto mention = first_mentions_.extract(object.value())) term.pattern = std::move(mention.mapped());
      return term;
    }
    if (const rt::Constant constant = rt::constant_of(session_, object)) return constant_term(node, argument, constant);
    if (object.is(Kind::Value)) return add_input(object.value());
    const std::optional<std::string> literal = literal_of(session_, object);
    if (literal) return literal_term(*literal);
    throw Error(model_.path, fmt::format("`{}` of {} is {}, which a pattern cannot spell out", argument.name,
                                         model_.describe(node), describe(object.kind())));
  }

  Term term_of(NodeId node) {
    const Call& call = calls_.at(node);
    std::vector<Term> terms;
    terms.reserve(call.arguments.size());
    for (const Call::Argument& argument : call.arguments) terms.push_back(term_of(node, argument));
    const auto* const infix =
        std::find_if(kInfixes.begin(), kInfixes.end(), [&](const Infix& i) { return i.op == call.op; });
    // Between two literals an operator would be arithmetic.
    if (infix != kInfixes.end() && terms.size() == 2 && !(terms[0].is_literal && terms[1].is_literal)) {
      const auto tighter = static_cast<Precedence>(static_cast<int>(infix->precedence) + 1);
      std::array sides = {tightened(terms[0], infix->precedence), tightened(terms[1], tighter)};
      for (Term& side : sides) {
        if (side.pattern.ends_with(": const")) side.pattern = "(" + side.pattern + ")";
      }
      return {fmt::format("{}{}{}", sides[0].pattern, infix->sign, sides[1].pattern),
              fmt::format("{}{}{}", sides[0].built, infix->sign, sides[1].built), infix->precedence};
    }
    Term term = word(lang::quote_name(call.op) + "(");
    for (size_t i = 0; i < terms.size(); ++i) {
      const Call::Argument& argument = call.arguments[i];
      const std::string lead =
          (i == 0 ? "" : ", ") + (argument.is_positional ? "" : lang::quote_name(argument.name) + " = ");
      term.pattern += lead + terms[i].pattern;
      term.built += lead + terms[i].built;
    }
    return {term.pattern + ")", term.built + ")"};
  }

  /// How many outputs the node's line names in parentheses, or 0 if the call can stand for its first.
  size_t tuple_size(NodeId node) const {
    const lang::OpVersion* version = calls_.at(node).version;
    const std::span<const ValueId> outputs = model_.outputs(node);
    if (version != nullptr && version->variadic_outputs) return outputs.size();
    size_t count = outputs.size();
    const auto is_optional = [&](size_t i) {
      return version != nullptr && i < version->outputs.size() && version->outputs[i].optional;
    };
    while (count > 1 && is_optional(count - 1) && !(outputs[count - 1] && model_.is_read(outputs[count - 1]))) --count;
    return count > 1 ? count : 0;
  }

  void add_node(NodeId node) {
    Term term = term_of(node);
    const size_t tuple = tuple_size(node);
    const bool has_line = is_root(node) || tuple > 0 || reads_of(model_.output(node)) > 1 ||
                          read_outside_.contains(node) ||
                          (term.pattern.size() > kLongExpression && below_first_root_.contains(node));
    if (has_line) {
      add_line(node, term, tuple);
    } else {
      terms_[model_.output(node)] = std::move(term);
    }
  }

  void add_line(NodeId node, const Term& term, size_t tuple) {
    if (is_root(node) && tuple == 0 && reads_of(model_.output(node)) == 0) {
      results_.push_back(term.built);
      lines_.push_back({node, term.pattern});
      return;
    }
    std::vector<std::string> bound, built;
    for (size_t i = 0; i < std::max<size_t>(tuple, 1); ++i) {
      const ValueId value = model_.output(node, i);
      const bool is_read = reads_of(value) > 0;
      const std::string role = snake_case(model_.op(node).name);
      built.push_back(is_read || is_root(node) ? claim({value ? own_name(value) : "", role}) : "_");
      bound.push_back(is_read ? built.back() : "_");
      if (is_read) terms_[value] = word(built.back());
      if (is_root(node)) results_.push_back(built.back());
    }
    lets_.push_back(fmt::format("    let {} = {}\n", tuple > 0 ? as_tuple(built) : built[0], term.built));
    const std::string inside =
        (read_outside_.contains(node) ? "shared " : "") + tightened(term, Precedence::Prefix).pattern;
    std::string pattern = (tuple > 0 ? as_tuple(bound) : bound[0]) + " @ " + inside;
    if (tuple > 0 || is_root(node) || below_first_root_.contains(node)) {
      lines_.push_back({node, std::move(pattern)});
    } else {
      first_mentions_[model_.output(node)] = reads_of(model_.output(node)) > 1 ? pattern : inside;
    }
  }

  /// Each root, followed by the lines that look inside what it mentions, readers first.
  std::vector<std::string> match_lines() const {
    std::vector<std::string> lines;
    std::set<NodeId> written;
    for (const NodeId root : slice_.roots) {
      const std::set<NodeId> cone = cone_of(root);
      for (auto line = lines_.rbegin(); line != lines_.rend(); ++line) {
        if (cone.contains(line->node) && written.insert(line->node).second) lines.push_back("  match " + line->pattern);
      }
    }
    return lines;
  }

  rt::Session& session_;
  const rt::Model& model_;
  const Slice& slice_;
  Fidelity fidelity_;
  std::map<NodeId, Call> calls_;
  std::map<ValueId, size_t> reads_;
  /// Inner nodes that must outlive the match.
  std::set<NodeId> read_outside_;
  /// Any other node is matched within the line of its root, which is found through the values that this line names.
  std::set<NodeId> below_first_root_;
  /// What a value's next reader matches in place of its bare name.
  std::map<ValueId, std::string> first_mentions_;
  std::map<ValueId, Term> terms_;
  std::set<std::string> taken_;
  std::map<int64_t, int64_t> small_dims_;
  int seeds_ = 0;
  std::vector<Line> lines_;
  /// The made-up op's: the test's inputs, then its weights.
  std::vector<std::string> parameters_;
  /// The parts of the test's graph.
  std::vector<std::string> inputs_, lets_, results_;
};

}  // namespace

std::string write_draft(rt::Session& session, const Slice& slice, std::string_view name, Fidelity fidelity) {
  return Drafter(session, slice, fidelity).write(name);
}

}  // namespace opgraft::inspect
