#include "runtime/eval/operators.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/eval/data.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::Operator;
using Truth = std::optional<bool>;

bool is_tensor(const Object& object) { return object.is(Kind::Value) || object.is(Kind::Tensor); }

Truth negation(Truth truth) { return truth ? Truth(!*truth) : truth; }

/// Also a float that is whole, as a Resize's scale of 2.0 is.
std::optional<Dim> as_dim(const Object& object) {
  if (object.is_whole() || object.is(Kind::Dim)) return object.dim();
  const bool is_whole =
      object.is(Kind::Float) && object.real() == std::floor(object.real()) && std::abs(object.real()) < 0x1p53;
  return is_whole ? std::optional<Dim>(static_cast<int64_t>(object.real())) : std::nullopt;
}

bool equal_numbers(const Object& a, const Object& b) {
  if (!a.is(Kind::Float) && !b.is(Kind::Float)) {
    const int64_t rank = std::max(a.axis_rank(), b.axis_rank());
    const auto normal = [&](const Object& o) {
      return o.integer() >= 0 ? o.integer() : o.integer() + (o.axis_rank() != 0 ? o.axis_rank() : rank);
    };
    return normal(a) == normal(b);
  }
  if (a.real() == b.real()) return true;
  if ((a.precision() == DType::Unknown) == (b.precision() == DType::Unknown)) return false;
  const auto& [stored, plain] = a.precision() != DType::Unknown ? std::tie(a, b) : std::tie(b, a);
  return std::isfinite(stored.real()) && stored.real() != 0 &&
         stored.real() == round_to(stored.precision(), plain.real());
}

int compare_strings(Session& session, const Object& a, const Object& b) {
  session.spend(std::min(a.weight(), b.weight()));
  return a.text().compare(b.text());
}

Truth equal_items(Session& session, std::span<const Object> a, std::span<const Object> b) {
  if (a.size() != b.size()) return false;
  session.spend(a.size());
  Truth all = true;
  for (size_t i = 0; i < a.size(); ++i) {
    const Truth each = equal(session, a[i], b[i]);
    if (each == false) return false;
    if (!each) all = std::nullopt;
  }
  return all;
}

Truth equal_types(Session& session, const Object& a, const Object& b) {
  const Type& x = session.model.types[a.type()];
  const Type& y = session.model.types[b.type()];
  if (!session.model.types.merge(a.type(), b.type())) return false;
  if (!x.shape || !y.shape || x.dtype != y.dtype) return std::nullopt;
  return equal(session, Object::dims(*x.shape), Object::dims(*y.shape));
}

Truth contains(Session& session, const Object& sequence, const Object& item) {
  if (sequence.is(Kind::String) && item.is(Kind::String)) {
    session.spend(sequence.weight() * item.weight());
    return sequence.text().find(item.text()) != std::string_view::npos;
  }
  const Object list = sequence_of(session, sequence);
  if (list.is_unknown()) return std::nullopt;
  session.spend(list.items().size());
  Truth any = false;
  for (const Object& each : list.items()) {
    const Truth same = equal(session, item, each);
    if (same == true) return true;
    if (!same) any = std::nullopt;
  }
  return any;
}

Object join(Session& session, const Object& a, const Object& b) {
  session.spend(a.weight() + b.weight());
  if (a.is(Kind::String) != b.is(Kind::String)) {
    throw Fault{fmt::format("cannot join {} and {}", describe(a.kind()), describe(b.kind())),
                "`str(x)` gives a string"};
  }
  if (a.is(Kind::String)) return Object::string(std::string(a.text()).append(b.text()));
  const Object first = sequence_of(session, a);
  const Object second = sequence_of(session, b);
  if (first.is_unknown() || second.is_unknown()) return Object::unknown();
  std::vector<Object> items(first.items().begin(), first.items().end());
  items.insert(items.end(), second.items().begin(), second.items().end());
  return Object::list(std::move(items));
}

Object repeat(Session& session, const Object& list, const Object& count) {
  if (!count.is_whole()) return Object::unknown();
  const auto times =
      list.items().empty() ? 0 : static_cast<size_t>(std::clamp<int64_t>(count.integer(), 0, kMaxListSize));
  if (times * list.items().size() >= kMaxListSize)
    throw Fault{fmt::format("a list holds more than {} items", kMaxListSize)};
  session.spend(times * list.items().size());
  std::vector<Object> items;
  for (size_t i = 0; i < times; ++i) items.insert(items.end(), list.items().begin(), list.items().end());
  return Object::list(std::move(items));
}

/// A result beyond 64 bits is unknown.
Object integer_arithmetic(Operator op, int64_t a, int64_t b) {
  int64_t result = 0;
  bool overflows = false;
  switch (op) {
    case Operator::Add: overflows = __builtin_add_overflow(a, b, &result); break;
    case Operator::Subtract: overflows = __builtin_sub_overflow(a, b, &result); break;
    case Operator::Multiply: overflows = __builtin_mul_overflow(a, b, &result); break;
    default:
      if (b == -1) return op == Operator::Modulo ? Object::integer(0) : integer_arithmetic(Operator::Subtract, 0, a);
      const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
      result = op == Operator::Modulo ? a % b + (rounds_down ? b : 0) : a / b - (rounds_down ? 1 : 0);
  }
  return overflows ? Object::unknown() : Object::integer(result);
}

double real_arithmetic(Operator op, double a, double b) {
  switch (op) {
    case Operator::Add: return a + b;
    case Operator::Subtract: return a - b;
    case Operator::Multiply: return a * b;
    case Operator::Divide: return a / b;
    case Operator::FloorDivide: return std::floor(a / b);
    default: {
      const double remainder = std::fmod(a, b);
      return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
    }
  }
}

Object dim_arithmetic(DimPool& dims, Operator op, Dim a, Dim b) {
  switch (op) {
    case Operator::Add: return Object::dim(dims.add(a, b));
    case Operator::Subtract: return Object::dim(dims.subtract(a, b));
    case Operator::Multiply: return Object::dim(dims.multiply(a, b));
    case Operator::FloorDivide: return Object::dim(dims.floor_divide(a, b));
    case Operator::Modulo: return Object::dim(dims.modulo(a, b));
    default: return Object::unknown();
  }
}

Object arithmetic(Session& session, Operator op, const Object& a, const Object& b) {
  if (a.is_number() && b.is_number()) {
    if (op >= Operator::Divide && b.real() == 0) throw Fault{"division by zero"};
    if (a.is_whole() && b.is_whole() && op != Operator::Divide) return integer_arithmetic(op, a.integer(), b.integer());
    return Object::real(real_arithmetic(op, a.real(), b.real()));
  }
  if (is_tensor(a) || is_tensor(b)) return apply_operator(session, op, data_of(session, a), data_of(session, b));
  const auto is_scalar = [](const Object& o) { return o.is_number() || o.is(Kind::Dim); };
  if (is_scalar(a) && is_scalar(b)) {
    const std::optional<Dim> x = as_dim(a);
    const std::optional<Dim> y = as_dim(b);
    return x && y ? dim_arithmetic(session.model.types.dims, op, *x, *y) : Object::unknown();
  }
  if (op == Operator::Multiply && a.is(Kind::List) && as_dim(b) && !b.is(Kind::Float)) return repeat(session, a, b);
  if (op == Operator::Multiply && b.is(Kind::List) && as_dim(a) && !a.is(Kind::Float)) return repeat(session, b, a);
  const bool joins = op == Operator::Add && a.kind() == b.kind() && (a.is(Kind::List) || a.is(Kind::String));
  throw Fault{fmt::format("cannot do arithmetic on {} and {}", describe(a.kind()), describe(b.kind())),
              joins                        ? "`++` joins"
              : a.is_none() || b.is_none() ? "`x ?? default` replaces none"
                                           : ""};
}

std::optional<int64_t> position_of(const Object& object, int64_t fallback) {
  if (object.is_none()) return fallback;
  if (object.is_whole()) return object.integer();
  if (!object.is_unknown() && !object.is(Kind::Dim)) expected("an int", object);
  return std::nullopt;
}

}  // namespace

Truth truth(Session& session, const Object& object) {
  switch (object.kind()) {
    case Kind::Unbound:
    case Kind::None: return false;
    case Kind::Unknown:
    case Kind::Opaque: return std::nullopt;
    case Kind::Bool:
    case Kind::Int:
    case Kind::Float: return object.real() != 0;
    case Kind::Dim: return negation(session.model.types.dims.equal(object.dim(), 0));
    case Kind::String: return !object.text().empty();
    case Kind::List:
    case Kind::Bag: return !object.items().empty();
    case Kind::Value: throw Fault{"a graph value is neither true nor false", "write `x != none`, or test `values(x)`"};
    default: return true;
  }
}

Truth equal(Session& session, const Object& a, const Object& b) {
  const auto is_numeric = [](const Object& o) { return o.is_number() || o.is(Kind::DType); };
  if (is_numeric(a) && is_numeric(b)) return equal_numbers(a, b);
  if (a.is_unknown() || b.is_unknown() || a.is(Kind::Opaque) || b.is(Kind::Opaque)) return std::nullopt;
  if (a.is_none() || b.is_none()) return a.is_none() && b.is_none();
  if (a.is(Kind::Value) && b.is(Kind::Value)) return a.value() == b.value();
  if (is_tensor(a) || is_tensor(b)) return equal(session, data_of(session, a), data_of(session, b));
  if (a.is(Kind::Dim) || b.is(Kind::Dim)) {
    const std::optional<Dim> x = as_dim(a);
    const std::optional<Dim> y = as_dim(b);
    return x && y ? session.model.types.dims.equal(*x, *y) : false;
  }
  if (a.kind() != b.kind()) return false;
  if (a.is(Kind::String)) return compare_strings(session, a, b) == 0;
  if (a.is(Kind::List) || a.is(Kind::Bag)) return equal_items(session, a.items(), b.items());
  return a.is(Kind::Type) ? equal_types(session, a, b) : a.integer() == b.integer();
}

Truth less(Session& session, const Object& a, const Object& b) {
  if (a.is_whole() && b.is_whole()) return a.integer() < b.integer();
  if (a.is_number() && b.is_number()) return a.real() < b.real() && !equal_numbers(a, b);
  if (a.is_unknown() || b.is_unknown() || a.is(Kind::Opaque) || b.is(Kind::Opaque)) return std::nullopt;
  if (is_tensor(a) || is_tensor(b)) {
    const auto number = [&](const Object& o) {
      const Object all = is_tensor(o) ? values_of(session, o) : Object::list({o});
      return all.is(Kind::List) && all.items().size() == 1 ? all.items()[0] : Object::unknown();
    };
    return less(session, number(a), number(b));
  }
  if ((a.is(Kind::Dim) && (b.is_number() || b.is(Kind::Dim))) || (b.is(Kind::Dim) && a.is_number())) {
    const std::optional<Dim> x = as_dim(a);
    const std::optional<Dim> y = as_dim(b);
    return x && y ? session.model.types.dims.less(*x, *y) : std::nullopt;
  }
  if (a.is(Kind::String) && b.is(Kind::String)) return compare_strings(session, a, b) < 0;
  if (!a.is(Kind::List) || !b.is(Kind::List)) {
    throw Fault{fmt::format("cannot order {} and {}", describe(a.kind()), describe(b.kind()))};
  }
  for (size_t i = 0; i < std::min(a.items().size(), b.items().size()); ++i) {
    session.spend(1);
    const Truth same = equal(session, a.items()[i], b.items()[i]);
    if (same != true) return same ? less(session, a.items()[i], b.items()[i]) : same;
  }
  return a.items().size() < b.items().size();
}

Object apply_operator(Session& session, Operator op, const Object& a, const Object& b) {
  if (a.is_unknown() || b.is_unknown() || a.is(Kind::Opaque) || b.is(Kind::Opaque)) return Object::unknown();
  const auto is_nan = [](const Object& o) { return o.is(Kind::Float) && std::isnan(o.real()); };
  if (op >= Operator::Less && op <= Operator::GreaterEqual && (is_nan(a) || is_nan(b))) return Object::boolean(false);
  switch (op) {
    case Operator::Equal: return Object::boolean(equal(session, a, b));
    case Operator::NotEqual: return Object::boolean(negation(equal(session, a, b)));
    case Operator::Less: return Object::boolean(less(session, a, b));
    case Operator::Greater: return Object::boolean(less(session, b, a));
    case Operator::LessEqual: return Object::boolean(negation(less(session, b, a)));
    case Operator::GreaterEqual: return Object::boolean(negation(less(session, a, b)));
    case Operator::In: return Object::boolean(contains(session, b, a));
    case Operator::NotIn: return Object::boolean(negation(contains(session, b, a)));
    case Operator::Join: return join(session, a, b);
    default: return arithmetic(session, op, a, b);
  }
}

Object index(Session& session, const Object& sequence, const Object& position) {
  if (sequence.is(Kind::Bag) && position.is(Kind::String)) {
    for (size_t i = 0; i < sequence.items().size(); i += 2) {
      if (sequence.items()[i].text() == position.text()) return sequence.items()[i + 1];
    }
    return Object::none();
  }
  if (position.is_none()) expected("an int", position);
  const Object list = sequence_of(session, sequence);
  const std::optional<int64_t> at = position_of(data_of(session, position), 0);
  if (list.is_unknown() || !at) return Object::unknown();
  const int64_t size = std::ssize(list.items());
  if (*at < -size || *at >= size) throw Fault{fmt::format("index {} is outside a list of {}", *at, size)};
  return list.items()[*at < 0 ? *at + size : *at];
}

Object slice(Session& session, const Object& sequence, const Object& low, const Object& high, const Object& step) {
  const Object list = sequence_of(session, sequence);
  const std::optional<int64_t> stride = position_of(step, 1);
  if (list.is_unknown() || !stride) return Object::unknown();
  if (*stride == 0) throw Fault{"a slice's step cannot be 0"};
  const bool forward = *stride > 0;
  const std::optional<int64_t> from = position_of(low, forward ? 0 : INT64_MAX);
  const std::optional<int64_t> to = position_of(high, forward ? INT64_MAX : INT64_MIN);
  if (!from || !to) return Object::unknown();
  const int64_t size = std::ssize(list.items());
  const auto clamp = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, forward ? 0 : -1, forward ? size : size - 1);
  };
  std::vector<Object> items;
  for (int64_t at = clamp(*from); forward ? at < clamp(*to) : at > clamp(*to);
       at += std::clamp(*stride, -size - 1, size + 1)) {
    items.push_back(list.items()[at]);
  }
  session.spend(items.size());
  if (!sequence.is(Kind::String)) return Object::list(std::move(items));
  std::string text;
  for (const Object& character : items) text += character.text();
  return Object::string(std::move(text));
}

Dim dim_of(Session& session, const Object& object) {
  if (object.is_unknown()) return session.model.types.dims.fresh();
  if (object.is(Kind::String)) return session.model.types.dims.named(object.text());
  const std::optional<Dim> dim = as_dim(object);
  if (!dim) expected("a dim", object);
  return *dim;
}

}  // namespace opgraft::rt
