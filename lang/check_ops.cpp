// Turns `op` and `extend` items into the op table.
#include <fmt/core.h>

#include <algorithm>

#include "lang/checker.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

struct Declaration {
  const Module* module;
  OpItem* item;

  bool is_library() const { return !module->library_name.empty(); }
};

/// A checked default or type rule, before its parameters are tied to the operands of one op.
struct Code {
  Formula formula;
  /// The parameters that it reads, which are also their slots.
  std::vector<uint32_t> parameters;
};

bool overlap(OpsetRange a, OpsetRange b) { return a.first <= b.last && b.first <= a.last; }

class TableBuilder {
 public:
  explicit TableBuilder(Checker& checker) : checker_(checker), table_(checker.program.ops) {}

  void run() {
    std::vector<Declaration> extensions;
    for (const bool library : {true, false}) {
      for (const auto& module : checker_.program.modules) {
        if (module->library_name.empty() == library) continue;
        for (OpItem& item : module->file->ops) {
          const Declaration declaration{module.get(), &item};
          item.extends ? extensions.push_back(declaration) : collect(declaration);
        }
      }
    }
    for (OpFamily* family : order_) build_family(*family);
    for (OpFamily* family : order_) {
      for (size_t i = 0; i < family->versions.size(); ++i) add_own_code(*family, i);
    }
    for (const Declaration& extension : extensions) extend(extension);
    for (OpFamily* family : order_) share_defaults(*family);
    for (OpFamily* family : order_) {
      for (size_t i = 0; i < family->versions.size(); ++i) add_alias(*family, i);
    }
  }

 private:
  /// A user's declaration for opsets that the library also declares replaces all that the library says of that op.
  void collect(const Declaration& declaration) {
    OpFamily* family = table_.find(declaration.item->name.text);
    if (family == nullptr) family = order_.emplace_back(&table_.add(declaration.item->name.text));
    std::vector<Declaration>& all = declarations_[family];
    if (!declaration.is_library() && std::any_of(all.begin(), all.end(), [&](const Declaration& other) {
          return other.is_library() && overlap(other.item->opsets, declaration.item->opsets);
        })) {
      std::erase_if(all, [](const Declaration& other) { return other.is_library(); });
    }
    all.push_back(declaration);
  }

  void build_family(OpFamily& family) {
    const std::vector<Declaration>& all = declarations_[&family];
    for (const Declaration& each : all) {
      const OpItem& item = *each.item;
      family.versions.push_back(
          {.family = &family,
           .item = &item,
           .stored_name = item.stored_name ? item.stored_name->text : split_domain(item.name.text).second});
    }
    const std::vector<Parameter>& inputs = family.newest().item->inputs;
    for (const Parameter& input : inputs) family.operands.push_back({input.name.text});
    family.positional = static_cast<uint32_t>(inputs.size());
    family.variadic = !inputs.empty() && inputs.back().variadic;
    for (OpVersion& version : family.versions) {
      add_traits(family, *version.item);
      add_places(family, version);
    }
    for (OpVersion& version : family.versions) version.places.resize(family.operands.size());
    table_.index(family);
  }

  void add_traits(OpFamily& family, const OpItem& item) {
    for (const Name& trait : item.traits) {
      const auto names = trait_names();
      const auto found = std::find(names.begin(), names.end(), trait.text);
      if (found == names.end()) {
        checker_.report(trait.span, fmt::format("unknown trait `{}`", trait.text), did_you_mean(trait.text, names));
      } else {
        family.traits |= 1U << static_cast<unsigned>(found - names.begin());
      }
    }
  }

  Place& add_place(OpFamily& family, OpVersion& version, const Parameter& parameter) {
    const auto index = family.find(parameter.name.text).value_or(family.operands.size());
    if (index == family.operands.size()) family.operands.push_back({parameter.name.text});
    version.places.resize(family.operands.size());
    Place& place = version.places[index];
    if (place.kind != Place::Kind::Nowhere) {
      checker_.report(parameter.name.span, fmt::format("two operands are called `{}`", parameter.name.text));
    }
    if (parameter.variadic != (family.variadic && index == family.fixed())) {
      checker_.report(parameter.name.span, "only the last input can take the rest, and then in every version");
    }
    place.required = !parameter.optional && !parameter.variadic && !parameter.fallback;
    return place;
  }

  void add_places(OpFamily& family, OpVersion& version) {
    const OpItem& item = *version.item;
    variables_.clear();
    for (const Parameter& variable : item.type_variables) {
      variables_.push_back(variable.type ? type_set(*variable.type) : TypeSet{});
    }
    for (uint32_t i = 0; i < item.inputs.size(); ++i) {
      Place& place = add_place(family, version, item.inputs[i]);
      place.kind = Place::Kind::Input;
      place.input = i;
      place.bound = bound_of(item, item.inputs[i]);
    }
    for (const Parameter& attribute : item.attributes) {
      Place& place = add_place(family, version, attribute);
      place.kind = Place::Kind::Attribute;
      place.stored_name = attribute.stored_name.value_or(attribute.name).text;
      place.stored = attribute.type ? kind_of(*attribute.type) : OperandKind::Other;
      family.operands[&place - version.places.data()].kind = place.stored;
    }
    for (const Parameter& output : item.outputs) {
      version.outputs.push_back({bound_of(item, output), output.optional});
      version.variadic_outputs = output.variadic;
    }
  }

  TypeBound bound_of(const OpItem& item, const Parameter& parameter) {
    if (!parameter.type) return {};
    for (size_t i = 0; i < item.type_variables.size(); ++i) {
      if (item.type_variables[i].name.text == parameter.type->text) return {variables_[i], static_cast<int>(i)};
    }
    return {type_set(*parameter.type)};
  }

  TypeSet type_set(const Expr& expr) {
    if (expr.kind == Expr::Kind::Either) {
      TypeSet all{0};
      for (const Expr& child : expr.children) all.bits |= type_set(child).bits;
      return all;
    }
    if (const auto set = expr.kind == Expr::Kind::Name ? TypeSet::named(expr.text) : std::nullopt) return *set;
    checker_.report(expr.span, fmt::format("`{}` is not an element type", expr.span.text()),
                    "write a type such as `f32`, a class such as `float`, or a variable declared as `<T: ..>`; "
                    "attributes come after a `;`");
    return {};
  }

  OperandKind kind_of(const Expr& expr) {
    constexpr auto kLast = static_cast<int>(OperandKind::Other);
    for (int i = 1; i <= kLast && expr.kind == Expr::Kind::Name; ++i) {
      if (name_of(static_cast<OperandKind>(i)) == expr.text) return static_cast<OperandKind>(i);
    }
    std::vector<std::string_view> names;
    for (int i = 1; i <= kLast; ++i) names.push_back(name_of(static_cast<OperandKind>(i)));
    checker_.report(expr.span, fmt::format("`{}` is not a kind of attribute", expr.span.text()),
                    did_you_mean(expr.span.text(), names));
    return OperandKind::Other;
  }

  static Parameter& parameter_at(OpItem& item, size_t index) {
    return index < item.inputs.size() ? item.inputs[index] : item.attributes[index - item.inputs.size()];
  }

  static size_t parameter_count(const OpItem& item) { return item.inputs.size() + item.attributes.size(); }

  /// The default `value`, or the type rule if that is null.
  Code check_code(const Declaration& declaration, Expr* value) {
    OpItem& item = *declaration.item;
    Code code{{.value = value, .statements = value != nullptr ? nullptr : &item.type_rule}};
    if (value != nullptr && value->kind <= Expr::Kind::String) return code;
    Scope scope(checker_, *declaration.module);
    for (size_t i = 0; i < parameter_count(item); ++i) scope.bind(parameter_at(item, i).name);
    value != nullptr ? check_expression(scope, *value) : check_block(scope, item.type_rule, item);
    for (uint32_t i = 0; i < parameter_count(item); ++i) {
      if (scope.variables()[i].mentions > 0) code.parameters.push_back(i);
    }
    code.formula.frame_size = scope.frame_size;
    return code;
  }

  /// The operand that an item's parameter is. An extension's inputs go by position.
  static std::optional<uint32_t> operand_of(const OpFamily& family, OpItem& item, uint32_t parameter) {
    if (!item.extends || parameter >= item.inputs.size()) return family.find(parameter_at(item, parameter).name.text);
    return parameter < family.fixed() && !item.inputs[parameter].variadic ? std::optional(parameter) : std::nullopt;
  }

  const Formula* tie(const Code& code, const OpFamily& family, OpItem& item) {
    using From = Formula::Read::From;
    Formula& formula = table_.formulas.emplace_back(code.formula);
    for (const uint32_t parameter : code.parameters) {
      if (const auto operand = operand_of(family, item, parameter)) {
        formula.reads.push_back({parameter, From::Operand, *operand});
      } else if (parameter < item.inputs.size()) {
        formula.reads.push_back({parameter, item.inputs[parameter].variadic ? From::Rest : From::Position, parameter});
      }
    }
    return &formula;
  }

  void add_own_code(OpFamily& family, size_t index) {
    const Declaration& declaration = declarations_[&family][index];
    OpItem& item = *declaration.item;
    OpVersion& version = family.versions[index];
    for (uint32_t i = 0; i < parameter_count(item); ++i) {
      std::optional<Expr>& fallback = parameter_at(item, i).fallback;
      if (const auto operand = fallback ? operand_of(family, item, i) : std::nullopt) {
        version.places[*operand].fallback = tie(check_code(declaration, &*fallback), family, item);
      }
    }
    if (!item.type_rule.empty()) version.type_rule = tie(check_code(declaration, nullptr), family, item);
  }

  void extend(const Declaration& extension) {
    OpItem& item = *extension.item;
    std::vector<OpFamily*> families;
    Scope scope(checker_, *extension.module);
    for (size_t i = 0; i <= item.others.size(); ++i) {
      OpFamily* family = resolve_op(scope, i == 0 ? item.name : item.others[i - 1]);
      if (family == nullptr || family->undeclared) continue;
      add_traits(*family, item);
      if (!extension.is_library() || declarations_[family].front().is_library()) families.push_back(family);
    }
    const auto for_each_version = [&](OpFamily& family, const auto& change) {
      for (OpVersion& version : family.versions) {
        if (overlap(version.item->opsets, item.opsets)) change(version);
      }
    };
    for (uint32_t i = 0; i < parameter_count(item); ++i) {
      Parameter& parameter = parameter_at(item, i);
      const Code code = parameter.fallback ? check_code(extension, &*parameter.fallback) : Code{};
      bool found = families.empty() || i < item.inputs.size();
      for (OpFamily* family : families) {
        const auto operand = operand_of(*family, item, i);
        if (!operand) continue;
        found = true;
        if (parameter.type) family->operands[*operand].kind = kind_of(*parameter.type);
        if (!parameter.fallback) continue;
        const Formula* fallback = tie(code, *family, item);
        for_each_version(*family, [&](OpVersion& version) { version.places[*operand].fallback = fallback; });
      }
      if (!found && !extension.is_library()) {
        checker_.report(parameter.name.span, fmt::format("no op here has an operand `{}`", parameter.name.text),
                        signature_of(*families.front()));
      }
    }
    if (item.type_rule.empty()) return;
    const Code code = check_code(extension, nullptr);
    for (OpFamily* family : families) {
      const Formula* rule = tie(code, *family, item);
      for_each_version(*family, [&](OpVersion& version) { version.type_rule = rule; });
    }
  }

  static void share_defaults(OpFamily& family) {
    for (size_t i = 0; i < family.operands.size(); ++i) {
      int newest = 0;
      for (const OpVersion& version : family.versions) {
        const Place& place = version.places[i];
        if (place.kind == Place::Kind::Nowhere || version.item->opsets.first <= newest) continue;
        newest = version.item->opsets.first;
        family.operands[i].fallback = place.fallback;
      }
      for (OpVersion& version : family.versions) {
        Place& place = version.places[i];
        if (place.kind == Place::Kind::Nowhere && place.fallback == nullptr)
          place.fallback = family.operands[i].fallback;
      }
    }
  }

  /// The operands that an argument of `is` passes on: one by its name, or two lists as `first ++ second`.
  static std::vector<uint32_t> operands_in(const OpFamily& family, const Expr& argument) {
    const bool is_joined = argument.kind == Expr::Kind::Binary && argument.op == Operator::Join;
    std::vector<uint32_t> operands;
    for (const Expr& part : is_joined ? std::span(argument.children) : std::span(&argument, 1)) {
      const auto operand = part.kind == Expr::Kind::Name ? family.find(part.text) : std::nullopt;
      if (!operand || (is_joined && !is_list(family.operands[*operand].kind))) return {};
      operands.push_back(*operand);
    }
    return operands;
  }

  void add_alias(OpFamily& family, size_t index) {
    const Declaration& declaration = declarations_[&family][index];
    if (!declaration.item->spelling_of) return;
    Expr& call = *declaration.item->spelling_of;
    if (call.kind != Expr::Kind::Call) return checker_.report(call.span, "`is` takes an op with its operands");
    Scope scope(checker_, *declaration.module);
    OpFamily* target = resolve_op(scope, callee_of(call));
    if (target == nullptr) return;
    std::vector<int> operands;
    check_arguments(scope, *target, call, operands);

    OpVersion& version = family.versions[index];
    Alias& alias = table_.aliases.emplace_back(Alias{.version = &version, .target = target});
    alias.sources.resize(target->operands.size());
    std::vector<bool> passed(family.operands.size());
    for (size_t i = 0; i < call.children.size(); ++i) {
      if (operands[i] < 0) continue;
      const bool wrapped = call.children[i].kind == Expr::Kind::Keyword || call.children[i].kind == Expr::Kind::Spread;
      Expr& argument = wrapped ? call.children[i].children[0] : call.children[i];
      if (const std::vector<uint32_t> own = operands_in(family, argument); !own.empty()) {
        for (const uint32_t operand : own) {
          alias.sources[operands[i]].operands.push_back(operand);
          passed[operand] = true;
        }
        continue;
      }
      const Code code = check_code(declaration, &argument);
      if (!code.parameters.empty())
        checker_.report(argument.span, "`is` may only rename, reorder, join two lists and fix literals");
      alias.sources[operands[i]].fixed = &table_.formulas.emplace_back(code.formula);
    }
    for (uint32_t i = 0; i < passed.size(); ++i) {
      if (!passed[i]) alias.withheld.push_back(i);
    }
    version.alias = &alias;
    target->aliases.push_back(&alias);
  }

  Checker& checker_;
  OpTable& table_;
  std::vector<OpFamily*> order_;
  /// Parallel to each family's versions.
  std::unordered_map<const OpFamily*, std::vector<Declaration>> declarations_;
  /// The sets of the type variables of the item being read.
  std::vector<TypeSet> variables_;
};

}  // namespace

void declare_ops(Checker& checker) { TableBuilder(checker).run(); }

}  // namespace opgraft::lang
