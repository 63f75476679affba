#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/eval/builtins.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/operators.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using Arguments = Builtin::Arguments;
using lang::Operator;

bool is_known(const Object& object) {
  if (object.is(Kind::List)) return std::all_of(object.items().begin(), object.items().end(), is_known);
  return !object.is_unknown() && !object.is(Kind::Dim) && !object.is(Kind::Opaque);
}

Object known(Session& session, Arguments a) {
  session.spend(a[0].weight());
  return Object::boolean(is_known(a[0]));
}

Object length(Session& session, Arguments a) {
  if (a[0].is(Kind::Bag)) return Object::integer(std::ssize(a[0].items()) / 2);
  if (a[0].is(Kind::Value) || a[0].is(Kind::Tensor)) {
    const auto shape = shape_of(session.model, a[0]);
    return shape && !shape->empty() ? Object::dim(shape->front()) : Object::unknown();
  }
  const Object list = sequence_of(session, a[0]);
  return list.is_unknown() ? list : Object::integer(std::ssize(list.items()));
}

Object range(Session& /*session*/, Arguments a) {
  for (const Object& bound : a) {
    if (bound.is(Kind::Dim) || bound.is(Kind::Value)) return Object::unknown();
    if (!bound.is_whole()) expected("an int", bound);
  }
  const int64_t first = a.size() > 1 ? a[0].integer() : 0;
  const int64_t end = a[a.size() > 1 ? 1 : 0].integer();
  const int64_t step = a.size() > 2 ? a[2].integer() : 1;
  if (step == 0) throw Fault{"a range's step cannot be 0"};
  const double count = (static_cast<double>(end) - static_cast<double>(first)) / static_cast<double>(step);
  if (count >= kMaxListSize) throw Fault{fmt::format("a list holds more than {} items", kMaxListSize)};
  std::vector<Object> items;
  for (int64_t at = first; step > 0 ? at < end : at > end;) {
    items.push_back(Object::integer(at));
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return Object::list(std::move(items));
}

/// A built-in on the items of its first argument.
template <Object (*OnItems)(Session&, std::span<const Object>)>
Object on_items(Session& session, Arguments a) {
  const Object list = sequence_of(session, a[0]);
  return list.is_unknown() ? list : OnItems(session, list.items());
}

Object enumerate(Session& /*session*/, std::span<const Object> items) {
  std::vector<Object> pairs;
  for (const Object& item : items) pairs.push_back(Object::list({Object::integer(std::ssize(pairs)), item}));
  return Object::list(std::move(pairs));
}

Object reversed(Session& /*session*/, std::span<const Object> items) {
  return Object::list({items.rbegin(), items.rend()});
}

Object sorted(Session& session, std::span<const Object> items) {
  std::vector<Object> all(items.begin(), items.end());
  bool is_decided = true;
  std::stable_sort(all.begin(), all.end(), [&](const Object& a, const Object& b) {
    const std::optional<bool> before = less(session, a, b);
    is_decided &= before.has_value();
    return before == true;
  });
  return is_decided ? Object::list(std::move(all)) : Object::unknown();
}

/// `any` looks for a true item and `all` for a false one.
template <bool Sought>
Object search(Session& session, std::span<const Object> items) {
  std::optional<bool> result = !Sought;
  for (const Object& item : items) {
    const std::optional<bool> each = truth(session, item);
    if (each == Sought) return Object::boolean(Sought);
    if (!each) result = std::nullopt;
  }
  return Object::boolean(result);
}

template <Operator Op, int64_t Neutral>
Object reduce(Session& session, std::span<const Object> items) {
  Object result = Object::integer(Neutral);
  for (const Object& item : items) result = apply_operator(session, Op, result, item);
  return result;
}

Object zip(Session& session, Arguments a) {
  std::vector<Object> lists;
  size_t count = SIZE_MAX;
  for (const Object& argument : a) {
    if (lists.emplace_back(sequence_of(session, argument)).is_unknown()) return Object::unknown();
    count = std::min(count, lists.back().items().size());
  }
  std::vector<Object> rows(count);
  for (size_t i = 0; i < count; ++i) {
    std::vector<Object> row;
    row.reserve(lists.size());
    for (const Object& list : lists) row.push_back(list.items()[i]);
    rows[i] = Object::list(std::move(row));
  }
  return Object::list(std::move(rows));
}

template <bool Greatest>
Object extreme(Session& session, Arguments a) {
  const Object list = a.size() == 1 ? sequence_of(session, a[0]) : Object::list({a.begin(), a.end()});
  if (list.is_unknown()) return Object::unknown();
  if (list.items().empty()) throw Fault{"an empty list has no least or greatest item"};
  DimPool& dims = session.model.types.dims;
  Object best = data_of(session, list.items()[0]);
  for (const Object& given : list.items().subspan(1)) {
    const Object item = data_of(session, given);
    const auto is_dim = [](const Object& o) { return o.is_whole() || o.is(Kind::Dim); };
    if (is_dim(best) && is_dim(item)) {
      best = Object::dim(Greatest ? dims.max(best.dim(), item.dim()) : dims.min(best.dim(), item.dim()));
      continue;
    }
    const std::optional<bool> wins = Greatest ? less(session, best, item) : less(session, item, best);
    if (!wins) return Object::unknown();
    if (*wins) best = item;
  }
  return best;
}

/// A built-in on one number or dim.
template <Object (*OnNumber)(Session&, const Object&)>
Object on_number(Session& session, Arguments a) {
  const Object number = data_of(session, a[0]);
  if (number.is_unknown()) return Object::unknown();
  if (!number.is_number() && !number.is(Kind::Dim) && !number.is(Kind::DType)) expected("a number", number);
  return OnNumber(session, number);
}

Object absolute(Session& session, const Object& number) {
  if (number.is(Kind::Float)) return Object::real(std::abs(number.real()), number.precision());
  const Object both[] = {number, apply_operator(session, Operator::Subtract, Object::integer(0), number)};
  return extreme<true>(session, both);
}

Object rounded(const Object& number, double (*round)(double)) {
  if (!number.is(Kind::Float)) return Object::dim(number.dim());
  return std::abs(number.real()) < 0x1p63 ? Object::integer(static_cast<int64_t>(round(number.real())))
                                          : Object::unknown();
}

Object floor_of(Session& /*session*/, const Object& number) { return rounded(number, std::floor); }
Object ceiling_of(Session& /*session*/, const Object& number) { return rounded(number, std::ceil); }
Object truncated(Session& /*session*/, const Object& number) { return rounded(number, std::trunc); }
Object as_real(Session& /*session*/, const Object& number) {
  return number.is(Kind::Dim) ? Object::unknown() : Object::real(number.real());
}
Object root_of(Session& /*session*/, const Object& number) {
  return number.is(Kind::Dim) ? Object::unknown() : Object::real(std::sqrt(number.real()));
}

Object as_string(Session& session, Arguments a) {
  return a[0].is(Kind::String) ? a[0] : Object::string(to_text(session.model, a[0]));
}

}  // namespace

std::vector<Builtin> data_builtins() {
  constexpr int kAny = lang::NativeSignature::kAny;
  return {
      {{"known", 1, 1}, known, true},
      {{"len", 1, 1}, length, true},
      {{"range", 1, 3}, range},
      {{"enumerate", 1, 1}, on_items<enumerate>},
      {{"reversed", 1, 1}, on_items<reversed>},
      {{"sorted", 1, 1}, on_items<sorted>},
      {{"all", 1, 1}, on_items<search<false>>},
      {{"any", 1, 1}, on_items<search<true>>},
      {{"sum", 1, 1}, on_items<reduce<Operator::Add, 0>>},
      {{"prod", 1, 1}, on_items<reduce<Operator::Multiply, 1>>},
      {{"zip", 1, kAny}, zip},
      {{"min", 1, kAny}, extreme<false>},
      {{"max", 1, kAny}, extreme<true>},
      {{"abs", 1, 1}, on_number<absolute>},
      {{"floor", 1, 1}, on_number<floor_of>},
      {{"ceil", 1, 1}, on_number<ceiling_of>},
      {{"int", 1, 1}, on_number<truncated>},
      {{"float", 1, 1}, on_number<as_real>},
      {{"sqrt", 1, 1}, on_number<root_of>},
      {{"str", 1, 1}, as_string, true},
  };
}

}  // namespace opgraft::rt
