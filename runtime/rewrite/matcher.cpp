#include "runtime/rewrite/matcher.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/eval/data.hpp"
#include "runtime/eval/operators.hpp"

namespace opgraft::rt {

using lang::Pattern;
using Form = Pattern::Kind;
using Kind = Object::Kind;
using Reason = Miss::Reason;

/// A node's operands, with its positional ones in the order being tried.
struct Matcher::Operands {
  View view;
  bool shared = false;
  uint32_t count = 0;
  /// The variadic operand of a spelling. A node's own is read in place.
  Object spelled_rest;
  std::array<uint8_t, kMaxCommutedInputs> order = {0, 1, 2, 3};
};

bool is_number(Session& session, const Pattern& pattern, const Object& number) {
  if (!number.is_number() && !number.is(Kind::DType)) return false;
  if (pattern.near && std::abs(number.real() - pattern.real) <= lang::kNearness * std::abs(pattern.real)) return true;
  return equal(session, number, pattern.whole ? Object::integer(pattern.integer) : Object::real(pattern.real)) == true;
}

void Matcher::reset(const lang::Rule* rule, size_t frame_size, GraphId graph) {
  match_.rule = rule;
  match_.frame.clear();
  match_.frame.resize(frame_size);
  match_.roots.clear();
  match_.parts.clear();
  match_.slack = 0;
  match_.mark = model_.mark();
  trail_.clear();
  graph_ = graph;
}

bool Matcher::match_root(const Pattern& pattern, NodeId node, Next next) {
  const ValueId first = model_.output(node);
  // A query removes nothing, so other readers are not in its way.
  const bool shared = match_.rule != nullptr && match_.rule->is_query;
  return match(pattern,
               {.object = first ? Object::value(first) : Object::absent_output(node),
                .root = node,
                .shared = shared,
                .may_be_none = true},
               next);
}

bool Matcher::match_value(const Pattern& pattern, const Object& value, bool anywhere, Next next) {
  anywhere_ = anywhere;
  return match(pattern, {.object = value, .shared = anywhere}, next);
}

bool Matcher::miss(Reason reason, lang::Span span, NodeId node, const Object& found, const Pattern* pattern) {
  if (listener_ != nullptr) listener_->missed(session_, match_, {reason, span, pattern, node, found});
  return false;
}

bool Matcher::differs(const Pattern& pattern, const Subject& subject) {
  return listener_ != nullptr && miss(Reason::Differs, pattern.span, subject.view.node, seen(subject), &pattern);
}

bool Matcher::match(const Pattern& pattern, const Subject& subject, Next next) {
  const Nesting nesting(session_);
  session_.spend(1);
  switch (pattern.kind) {
    case Form::Op: return match_op(pattern, subject, next);
    case Form::Variable: return match_variable(pattern, subject, next);
    case Form::All: return match_all(pattern.children, subject, next);
    case Form::Either:
      for (const Pattern& each : pattern.children) {
        if (each.kind == Form::Op ? match_op(each, subject, next) : match(each, subject, next)) return true;
      }
      return false;
    case Form::Any: return subject.object.is_none() && !subject.may_be_none ? differs(pattern, subject) : next();
    case Form::Absent: return subject.object.is_none() ? next() : differs(pattern, subject);
    case Form::Shared:
    case Form::Optional: {
      Subject inner = subject;
      (pattern.kind == Form::Shared ? inner.shared : inner.may_be_none) = true;
      return match(pattern.children[0], inner, next);
    }
    default: break;
  }
  // `x?: const` says what x is only if it is there.
  const bool is_excused = subject.object.is_none() && subject.may_be_none;
  switch (pattern.kind) {
    case Form::Number: {
      const Object number = number_in(pattern, subject);
      if (number.is_unknown()) return false;
      if (!is_number(session_, pattern, number)) return differs(pattern, subject);
      if (pattern.near && pattern.real != 0)
        match_.slack = std::max(match_.slack, std::abs(number.real() / pattern.real - 1));
      return next();
    }
    case Form::AsNumber: {
      if (is_excused) return match(pattern.children[0], subject, next);
      Object number = number_in(pattern, subject);
      return !number.is_unknown() && match(pattern.children[0], subject.with(std::move(number)), next);
    }
    case Form::String:
      return equal(session_, subject.object, Object::borrowed_string(pattern.text)) == true ? next()
                                                                                            : differs(pattern, subject);
    case Form::Constant:
      return is_excused || is_constant(session_, subject.object) ? next() : differs(pattern, subject);
    case Form::Type: return is_excused ? next() : match_type(pattern, subject, next);
    default: return match_list(pattern, subject, next);
  }
}

bool Matcher::bind(uint32_t slot, Object object, Next next) {
  const size_t bindings = trail_.size();
  trail_.emplace_back(slot, std::exchange(match_.frame[slot], std::move(object)));
  if (next()) return true;
  undo(bindings, match_.parts.size());
  return false;
}

void Matcher::undo(size_t bindings, size_t parts) {
  for (; trail_.size() > bindings; trail_.pop_back())
    match_.frame[trail_.back().first] = std::move(trail_.back().second);
  match_.parts.resize(parts);
}

/// The subject as a variable would hold it.
Object Matcher::seen(const Subject& subject) {
  const bool is_data = subject.view && subject.view.family().operands[subject.operand].kind != lang::OperandKind::Value;
  return is_data ? as_kind(session_, subject.view, subject.operand, subject.object) : subject.object;
}

/// The number that the subject stands for. If there is none it reports the miss and gives unknown.
Object Matcher::number_in(const Pattern& pattern, const Subject& subject) {
  Object object = seen(subject);
  // An op that takes a list also takes a number for a list of one: TopK's `K`, a reduction's `axes`.
  if (subject.view && object.is(Kind::List) && object.items().size() == 1) object = Object(object.items()[0]);
  if (object.is_number() || object.is(Kind::DType)) return object;
  const Constant constant = constant_of(session_, object);
  Object number = uniform_number(constant);
  if (number.is_unknown()) {
    differs(pattern, subject);
  } else if (object.is(Kind::Value) && subject.view && could_enlarge(subject, *constant.stored)) {
    miss(Reason::Enlarges, pattern.span, subject.view.node, object, &pattern);
    return Object::unknown();
  }
  return number;
}

/// Whether the result could have another shape if the constant were a scalar.
bool Matcher::could_enlarge(const Subject& subject, const Tensor& constant) {
  const Shape& shape = constant.shape();
  if (shape.empty()) return false;
  const lang::OpFamily& family = subject.view.family();
  if (family.undeclared) return constant.count() != 1;
  // Elsewhere an integer is an index or a size, whose shape matters. A float is a weight, whose shape is set.
  if (!family.has(lang::Trait::Elementwise)) return !is_float(constant.dtype());
  const NodeId node = subject.view.node;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    bool is_covered = false;
    for (uint32_t i = 0; i < model_[node].input_count && !is_covered; ++i) {
      const ValueId other = model_.input(node, i);
      if (!other || other == subject.object.value()) continue;
      const auto& dims = model_.type(other).shape;
      is_covered = dims && dims->size() >= back && (size == 1 || (*dims)[dims->size() - back] == Dim(size));
    }
    if (!is_covered) return true;
  }
  return false;
}

/// Whether a name that is used again sees the same thing. Two small constants that are equal are.
bool Matcher::is_same(const Pattern& pattern, const Object& bound, const Subject& subject) {
  if (bound.is_number() && subject.object.is(Kind::Value)) {
    const Object number = number_in(pattern, subject);
    return !number.is_unknown() && (equal(session_, bound, number) == true || differs(pattern, subject));
  }
  const Object found = seen(subject);
  if (equal(session_, bound, found) == true) return true;
  if (bound.is(Kind::Opaque) && found.is(Kind::Opaque) && same_data(bound.attribute().data, found.attribute().data))
    return true;
  const Constant first = constant_of(session_, bound);
  const Constant second = first ? constant_of(session_, found) : Constant{};
  return (second && first.dtype == second.dtype && first.stored->count() <= kMaxTypeElements &&
          *first.stored == *second.stored) ||
         differs(pattern, subject);
}

bool Matcher::match_variable(const Pattern& pattern, const Subject& subject, Next next) {
  if (subject.object.is_none() && !subject.may_be_none) return differs(pattern, subject);
  const Object& bound = match_.frame[pattern.slot];
  return bound.is(Kind::Unbound) ? bind(pattern.slot, seen(subject), next) : is_same(pattern, bound, subject) && next();
}

bool Matcher::match_all(std::span<const Pattern> patterns, const Subject& subject, Next next) {
  if (patterns.size() == 1) return match(patterns[0], subject, next);
  return match(patterns[0], subject, [&] { return match_all(patterns.subspan(1), subject, next); });
}

bool Matcher::match_type(const Pattern& pattern, const Subject& subject, Next next) {
  const DType dtype = dtype_of(model_, subject.object);
  const auto shape = pattern.children.size() > 1 ? shape_of(model_, subject.object) : std::nullopt;
  if (dtype == DType::Unknown || !pattern.types.contains(dtype) || (pattern.children.size() > 1 && !shape))
    return differs(pattern, subject);
  return match(pattern.children[0], subject.with(Object::dtype(dtype)),
               [&] { return shape ? match(pattern.children[1], subject.with(Object::dims(*shape)), next) : next(); });
}

bool Matcher::match_list(const Pattern& pattern, const Subject& subject, Next next) {
  const size_t fixed = pattern.children.size() - (pattern.has_rest ? 1 : 0);
  const auto fits = [&](size_t size) { return pattern.has_rest ? size >= fixed : size == fixed; };
  Object list = seen(subject);
  if (const Constant constant = constant_of(session_, list)) {
    const Shape& shape = constant.stored->shape();
    if (!shape.empty() && fits(shape[0])) list = data_of(session_, list);
  }
  if (!list.is(Kind::List) || !fits(list.items().size())) return differs(pattern, subject);
  return match_items(pattern.children, list.items(), subject, next);
}

bool Matcher::match_items(std::span<const Pattern> patterns, std::span<const Object> items, const Subject& list,
                          Next next) {
  if (patterns.empty()) return next();
  const Pattern& first = patterns[0];
  const bool is_rest = first.kind == Form::Rest || first.kind == Form::Each;
  const size_t taken = is_rest ? items.size() - (patterns.size() - 1) : 1;
  const auto others = [&] { return match_items(patterns.subspan(1), items.subspan(taken), list, next); };
  if (!is_rest) return match(first, list.with(items[0]), others);
  if (first.kind == Form::Rest && first.children[0].kind == Form::Any) return others();
  const Subject rest = list.with(Object::list({items.begin(), items.begin() + static_cast<ptrdiff_t>(taken)}));
  std::vector<Object> found;
  return first.kind == Form::Rest ? match(first.children[0], rest, others) : match_each(first, rest, found, others);
}

/// `found` holds what the targets were for the items so far.
bool Matcher::match_each(const Pattern& pattern, const Subject& list, std::vector<Object>& found, Next next) {
  const std::span<const Object> items = list.object.items();
  const size_t first = found.size();
  const size_t bindings = trail_.size();
  const size_t parts = match_.parts.size();
  const auto match_item = [&](Next then) {
    for (const uint32_t slot : pattern.targets) trail_.emplace_back(slot, std::exchange(match_.frame[slot], {}));
    for (const uint32_t slot : pattern.locals) trail_.emplace_back(slot, std::exchange(match_.frame[slot], {}));
    return match(pattern.children[0], list.with(items[found.size()]), [&] {
      std::vector<Object> row;
      row.reserve(pattern.targets.size());
      for (const uint32_t slot : pattern.targets)
        row.push_back(match_.frame[slot].is_none() ? Object::none() : match_.frame[slot]);
      found.push_back(pattern.whole ? row[0] : Object::list(std::move(row)));
      if (then()) return true;
      found.pop_back();
      return false;
    });
  };
  if (first < std::min(items.size(), kMaxRevisitedItems)) {
    if (match_item([&] { return match_each(pattern, list, found, next); })) return true;
  } else {
    while (found.size() < items.size() && match_item([] { return true; })) {
    }
    if (found.size() == items.size() && match(pattern.children[1], list.with(Object::list(found)), next)) return true;
  }
  found.resize(first);
  undo(bindings, parts);
  return false;
}

bool Matcher::match_op(const Pattern& pattern, const Subject& subject, Next next) {
  const NodeId node = subject.root                     ? subject.root
                      : subject.object.is(Kind::Value) ? model_[subject.object.value()].producer
                                                       : NodeId{};
  const View view = node ? view_as(session_, node, *pattern.family) : View{};
  if (!view) return differs(pattern, subject);
  if (model_[node].graph != graph_) return miss(Reason::Boundary, pattern.span, node, subject.object, &pattern);

  const lang::OpFamily& family = *pattern.family;
  session_.spend(1);
  Operands operands{.view = view, .shared = subject.shared, .count = family.positional};
  if (family.variadic && view.alias != nullptr) {
    operands.spelled_rest = written_operand(session_, view, family.fixed());
    operands.count = family.fixed() + static_cast<uint32_t>(operands.spelled_rest.items().size());
  } else if (family.variadic) {
    const uint32_t first = view.version->places[family.fixed()].input;
    operands.count = family.fixed() + std::max(model_[node].input_count, first) - first;
  }
  const std::optional<uint32_t> outputs = named_outputs(pattern, subject, node);
  if (!outputs || !has_only_what_is_mentioned(pattern, operands)) return false;

  match_.parts.push_back({node, &pattern, subject.shared});
  if (subject.root) match_.roots.push_back({node, *outputs});
  const auto inputs = [&] { return match_in_any_order(pattern, operands, next); };
  if (pattern.outputs.empty() ? inputs() : match_outputs(pattern.outputs[0], operands, *outputs, inputs)) return true;
  if (subject.root) match_.roots.pop_back();
  match_.parts.pop_back();
  return false;
}

/// How many outputs the pattern names. None if another is read, or if the subject is not the one that it stands for.
std::optional<uint32_t> Matcher::named_outputs(const Pattern& pattern, const Subject& subject, NodeId node) {
  const std::span<const ValueId> outputs = model_.outputs(node);
  uint32_t count = 1;
  if (outputs.size() == 1 && pattern.outputs.empty()) return count;
  bool is_meant = subject.root || anywhere_ || outputs[0] == subject.object.value();
  for (const Pattern& names : pattern.outputs) {
    count = static_cast<uint32_t>(names.has_rest ? std::max(outputs.size(), names.children.size() - 1)
                                                 : names.children.size());
    for (const Pattern& name : names.children) {
      is_meant |= name.kind == Form::Variable && equal(session_, match_.frame[name.slot], subject.object) == true;
    }
  }
  if (!is_meant) {
    differs(pattern, subject);
    return std::nullopt;
  }
  for (size_t i = count; i < outputs.size() && !subject.shared; ++i) {
    if (!outputs[i] || !model_.is_read(outputs[i])) continue;
    miss(Reason::OutputRead, pattern.span, node, Object::value(outputs[i]), &pattern);
    return std::nullopt;
  }
  return count;
}

bool Matcher::has_only_what_is_mentioned(const Pattern& pattern, const Operands& operands) {
  const View view = operands.view;
  const Node& node = model_[view.node];
  const bool has_surplus =
      pattern.family->variadic
          ? operands.count > std::max(pattern.positional, pattern.family->fixed()) && !pattern.has_rest
          : view.alias == nullptr && node.input_count > view.version->item->inputs.size();
  if (has_surplus) return miss(Reason::InputCount, pattern.span, view.node, {}, &pattern);
  const auto unmentioned = [&](std::string_view name) {
    return miss(Reason::Unmentioned, pattern.span, view.node, Object::borrowed_string(name), &pattern);
  };
  if (node.attributes != Model::kNoAttributes && (pattern.attributes.empty() || view.alias != nullptr)) {
    for (const Attribute& attribute : model_[node.attributes]) {
      // An undeclared op has the attributes that any rule mentions, so its own pattern must be asked.
      const auto mentions = [&](const Pattern& p) {
        return p.operand >= 0 && pattern.family->operands[p.operand].name == attribute.name;
      };
      if (pattern.family->undeclared ? std::none_of(pattern.children.begin(), pattern.children.end(), mentions)
                                     : is_foreign(view, attribute)) {
        return unmentioned(attribute.name);
      }
    }
  }
  for (const uint32_t operand : pattern.unmentioned) {
    if (!is_at_default(session_, view, operand)) return unmentioned(pattern.family->operands[operand].name);
  }
  return true;
}

bool Matcher::match_outputs(const Pattern& pattern, const Operands& operands, uint32_t count, Next next) {
  std::vector<Object> outputs(count);
  for (uint32_t i = 0; i < count; ++i) {
    const ValueId output = model_.output(operands.view.node, i);
    outputs[i] = output ? Object::value(output) : Object::absent_output(operands.view.node);
  }
  return match_items(pattern.children, outputs, {.may_be_none = true}, next);
}

bool Matcher::match_in_any_order(const Pattern& pattern, Operands& operands, Next next) {
  const bool commutes =
      pattern.family->has(lang::Trait::Commutative) && pattern.positional > 0 && operands.count <= kMaxCommutedInputs;
  if (!commutes) return match_operands(pattern, operands, 0, next);
  // The permutations end where they began, so that a second call tries them all again.
  do {
    if (match_operands(pattern, operands, 0, next)) return true;
  } while (std::next_permutation(operands.order.begin(), operands.order.begin() + operands.count));
  return false;
}

Matcher::Subject Matcher::positional(const Operands& operands, uint32_t position) {
  const View view = operands.view;
  const uint32_t fixed = view.family().fixed();
  if (position < kMaxCommutedInputs) position = operands.order[position];
  Subject subject{.view = view, .operand = std::min(position, fixed), .shared = operands.shared};
  if (position < fixed) {
    subject.object = written_operand(session_, view, position);
  } else if (position >= operands.count) {
    subject.object = Object::none();
  } else if (view.alias != nullptr) {
    subject.object = operands.spelled_rest.items()[position - fixed];
  } else {
    subject.object = Object::value(model_.input(view.node, view.version->places[fixed].input + position - fixed));
  }
  return subject;
}

bool Matcher::match_operands(const Pattern& pattern, const Operands& operands, size_t child, Next next) {
  if (child == pattern.children.size())
    return pattern.attributes.empty() ? next() : match_attributes(pattern, operands, next);
  const Pattern& wanted = pattern.children[child];
  const auto others = [&] { return match_operands(pattern, operands, child + 1, next); };
  if (pattern.has_rest && child == pattern.positional) {
    std::vector<Object> rest;
    for (uint32_t i = pattern.positional; i < operands.count; ++i) {
      const auto is_named = [&](const Pattern& p) {
        return p.operand == static_cast<int>(i) && i < pattern.family->fixed();
      };
      rest.push_back(std::any_of(pattern.children.begin(), pattern.children.end(), is_named)
                         ? Object::none()
                         : seen(positional(operands, i)));
    }
    while (!rest.empty() && rest.back().is_none()) rest.pop_back();
    return match_items({&wanted, 1}, rest, {.shared = operands.shared}, others);
  }
  const auto named = static_cast<uint32_t>(wanted.operand);
  Subject subject =
      wanted.operand < 0
          ? positional(operands, static_cast<uint32_t>(child))
          : Subject{written_operand(session_, operands.view, named), operands.view, named, {}, operands.shared};
  if (subject.object.is_none() && !wanted.sees_absence)
    subject.object = default_operand(session_, operands.view, subject.operand);
  return match(wanted, subject, others);
}

bool Matcher::match_attributes(const Pattern& pattern, const Operands& operands, Next next) {
  if (pattern.attributes[0].kind == Form::Any) return next();
  const View view = operands.view;
  const lang::OpFamily& family = view.family();
  std::vector<Object> bag;
  const auto add = [&](std::string_view name, Object object) {
    bag.push_back(Object::borrowed_string(name));
    bag.push_back(std::move(object));
  };
  for (const uint32_t operand : family.undeclared ? std::span<const uint32_t>() : pattern.bagged) {
    if (!written_operand(session_, view, operand).is_none() || !is_at_default(session_, view, operand)) {
      add(family.operands[operand].name, operand_of(session_, view, operand));
    }
  }
  for (const Attribute& attribute : model_.attributes(view.node)) {
    const auto mentions = [&](const Pattern& p) {
      return p.operand >= 0 && family.operands[p.operand].name == attribute.name;
    };
    if (family.undeclared && std::none_of(pattern.children.begin(), pattern.children.end(), mentions))
      add(attribute.name, from_attribute(attribute));
    if (!family.undeclared && is_foreign(view, attribute)) add(attribute.name, Object::opaque(attribute));
  }
  return match(pattern.attributes[0], {.object = Object::bag(std::move(bag))}, next);
}

}  // namespace opgraft::rt
