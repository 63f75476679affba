#include "runtime/graph/dim.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <deque>
#include <numeric>
#include <unordered_map>

#include "runtime/graph/polynomial.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

/// The most atoms that it may take to write a dim out. It bounds the time of every operation, and the recursion.
constexpr uint32_t kMaxDimWeight = 96;

using Kind = Atom::Kind;
using Lookup = std::function<std::optional<int64_t>(Dim)>;

/// The atom that is all of a dim but for its constant, or null.
const Atom* sole_atom(Dim dim) {
  if (dim.is_constant() || dim.terms()->terms.size() != 1) return nullptr;
  const Term& term = dim.terms()->terms[0];
  return term.coefficient == 1 ? sole_factor(term) : nullptr;
}

std::optional<int64_t> value_of(Dim dim, const Lookup& given);

std::optional<int64_t> value_of(const Atom& atom, const Lookup& given) {
  if (const auto value = given(Dim(atom.alone, 0)); value || atom.kind == Kind::Symbol) return value;
  std::vector<int64_t> values;
  for (const Dim operand : atom.operands) {
    const auto value = value_of(operand, given);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  if (atom.kind == Kind::Quotient) {
    if (values[1] == 0 || (values[0] == INT64_MIN && values[1] == -1)) return std::nullopt;
    return floor_quotient(values[0], values[1]);
  }
  if (atom.kind == Kind::Min) return *std::min_element(values.begin(), values.end());
  if (atom.kind == Kind::Max) return *std::max_element(values.begin(), values.end());
  std::erase(values, 1);
  return values.empty() ? 1 : values[0];
}

/// `given` is asked about every polynomial before its parts, and must answer for the symbols that are reached.
std::optional<int64_t> value_of(Dim dim, const Lookup& given) {
  int64_t total = dim.constant();
  if (dim.is_constant()) return total;
  if (const auto whole = given(Dim(dim.terms(), 0))) {
    return __builtin_add_overflow(total, *whole, &total) ? std::nullopt : std::optional(total);
  }
  for (const Term& term : dim.terms()->terms) {
    int64_t product = term.coefficient;
    for (const Atom* atom : term.factors) {
      const auto factor = value_of(*atom, given);
      if (!factor || __builtin_mul_overflow(product, *factor, &product)) return std::nullopt;
    }
    if (__builtin_add_overflow(total, product, &total)) return std::nullopt;
  }
  return total;
}

std::string symbol_text(const std::string& name) {
  if (name.empty()) return "?";
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const auto continues = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
  return is_letter(name[0]) && std::all_of(name.begin(), name.end(), continues) ? name : "`" + name + "`";
}

std::string operand_text(Dim dim) {
  const Atom* atom = sole_atom(dim);
  const bool is_bare = dim.is_constant() || (atom != nullptr && dim.constant() == 0 && atom->kind != Kind::Quotient);
  return is_bare ? dim.text() : "(" + dim.text() + ")";
}

std::string atom_text(const Atom& atom) {
  if (atom.kind == Kind::Symbol) return symbol_text(atom.name);
  if (atom.kind == Kind::Quotient) return operand_text(atom.operands[0]) + " // " + operand_text(atom.operands[1]);
  std::string text = atom.kind == Kind::Min ? "min(" : atom.kind == Kind::Max ? "max(" : "broadcast(";
  for (const Dim& operand : atom.operands) text += (&operand == atom.operands.data() ? "" : ", ") + operand.text();
  return text + ")";
}

void append_term(std::string& text, const Term& term) {
  const bool is_negative = term.coefficient < 0;
  const std::string magnitude = std::to_string(term.coefficient).substr(is_negative ? 1 : 0);
  std::string product = magnitude != "1" || term.factors.empty() ? magnitude : "";
  const bool stands_alone = product.empty() && term.factors.size() == 1 && !(is_negative && text.empty());
  for (const Atom* atom : term.factors) {
    if (!product.empty()) product += " * ";
    product += atom->kind == Kind::Quotient && !stands_alone ? "(" + atom_text(*atom) + ")" : atom_text(*atom);
  }
  if (text.empty()) {
    text = is_negative ? "-" : "";
  } else {
    text += is_negative ? " - " : " + ";
  }
  text += product;
}

/// Whether `a + gap <= b` for all values of the symbols. `gap` is 0 or 1.
bool at_most(Dim a, Dim b, int64_t gap = 0) {
  const int64_t high = bounds_of(a).high;
  const int64_t low = bounds_of(b).low;
  if (gap == 0 ? high <= low : high < low) return true;
  if (a.terms() == b.terms()) return gap == 0 ? a.constant() <= b.constant() : a.constant() < b.constant();
  return provably_not_negative(Sum(b) - Sum(a) - Sum(Dim(gap)));
}

std::optional<bool> are_equal(Dim a, Dim b) {
  if (a.terms() == b.terms()) return a.constant() == b.constant();
  if (at_most(a, b, 1) || at_most(b, a, 1)) return false;
  const Sum difference = Sum(a) - Sum(b);
  if (!difference.overflowed && difference.constant() % difference.content() != 0) return false;
  if (at_most(a, b) && at_most(b, a)) return true;
  return std::nullopt;
}

/// Whether `a` and `b` broadcast to `a` whenever they broadcast at all: that is, `a` is 1 only if `b` is.
bool absorbs(Dim a, Dim b) {
  if (b == 1 || are_equal(a, 1) == false || are_equal(a, b) == true) return true;
  if (a.is_constant() || a.constant() <= INT64_MIN + 1) return false;
  return value_of(b, [a](Dim part) {
           return part.terms() == a.terms() ? std::optional(1 - a.constant()) : std::nullopt;
         }) == 1;
}

/// Whether a set of operands that holds `a` has no need of `b`.
bool supersedes(Kind kind, Dim a, Dim b) {
  return kind == Kind::Min ? at_most(a, b) : kind == Kind::Max ? at_most(b, a) : absorbs(a, b);
}

Interval atom_bounds(Kind kind, const std::vector<Dim>& operands) {
  Interval bounds = bounds_of(operands[0]);
  if (kind == Kind::Quotient) {
    const Dim divisor = operands[1];
    if (!divisor.is_constant()) {
      return bounds.low >= 0 && bounds_of(divisor).low >= 0 ? Interval{0, bounds.high} : Interval{};
    }
    if (bounds.low != INT64_MIN) bounds.low = floor_quotient(bounds.low, divisor.constant());
    if (bounds.high != INT64_MAX) bounds.high = floor_quotient(bounds.high, divisor.constant());
    return bounds;
  }
  for (const Dim operand : operands) {
    const Interval other = bounds_of(operand);
    bounds.low = kind == Kind::Max ? std::max(bounds.low, other.low) : std::min(bounds.low, other.low);
    bounds.high = kind == Kind::Min ? std::min(bounds.high, other.high) : std::max(bounds.high, other.high);
  }
  return bounds;
}

/// Whether exporters write this for "some size", and so for sizes that have nothing to do with each other.
bool is_placeholder(std::string_view name) {
  static constexpr std::string_view kWords[] = {"",        "?",    "*",    "-1",  "any",    "dyn",
                                                "dynamic", "none", "null", "unk", "unknown"};
  std::string word(name);
  std::transform(word.begin(), word.end(), word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word.starts_with("unk__") || std::find(std::begin(kWords), std::end(kWords), word) != std::end(kWords);
}

uint32_t weight_of(Dim dim) { return dim.is_constant() ? 0 : dim.terms()->weight; }

/// The terms that `divisor` goes into, divided, and the rest. The rest's constant is in `[0, divisor)`.
std::pair<Sum, Sum> split_multiples(const Sum& sum, int64_t divisor) {
  Sum whole;
  for (const Term& term : sum.terms) {
    const int64_t times = term.factors.empty() ? floor_quotient(term.coefficient, divisor) : term.coefficient / divisor;
    if (times != 0) whole.terms.push_back({times, term.factors});
  }
  return {whole, sum - whole * divisor};
}

}  // namespace

std::string_view Dim::name() const {
  const Atom* atom = sole_atom(*this);
  return atom != nullptr && constant_ == 0 ? std::string_view(atom->name) : std::string_view();
}

uint32_t Dim::youngest() const { return is_constant() ? 0 : terms_->youngest; }

std::string Dim::text() const {
  if (is_constant()) return std::to_string(constant_);
  std::string text;
  for (const Term& term : Sum(*this).terms) append_term(text, term);
  return text;
}

std::optional<int64_t> Dim::evaluate(const std::function<std::optional<int64_t>(Dim symbol)>& value_of) const {
  return rt::value_of(*this, [&](Dim part) {
    const Atom* atom = sole_atom(part);
    return atom != nullptr && atom->kind == Kind::Symbol ? value_of(part) : std::nullopt;
  });
}

uint64_t Dim::hash() const { return mix(mix(1, is_constant() ? 0 : terms_->id), static_cast<uint64_t>(constant_)); }

struct DimPool::State {
  struct Comparison {
    Dim a = 0;
    Dim b = 0;
    std::optional<bool> equal;
  };

  std::deque<Atom> atoms;
  std::deque<Polynomial> polynomials;
  std::unordered_multimap<uint64_t, const Atom*> atom_index;
  std::unordered_multimap<uint64_t, const Polynomial*> polynomial_index;
  /// Every layer of a model asks the same few questions, and failing to prove an answer is slow.
  std::array<Comparison, 256> comparisons;
  uint32_t fresh_count = 0;

  const Polynomial* add_polynomial(Polynomial polynomial) {
    polynomial.id = static_cast<uint32_t>(polynomials.size()) + 1;
    return &polynomials.emplace_back(std::move(polynomial));
  }

  const Atom& add_atom(Atom row) {
    row.id = static_cast<uint32_t>(atoms.size());
    Atom& atom = atoms.emplace_back(std::move(row));
    atom.alone = add_polynomial(
        {.terms = {Term{1, {&atom}}}, .bounds = atom.bounds, .youngest = atom.youngest, .weight = atom.weight});
    return atom;
  }

  Dim fresh(Interval bounds, std::string_view name = {}) {
    return {add_atom({.name = std::string(name), .bounds = bounds, .youngest = ++fresh_count}).alone, 0};
  }

  Dim intern(Atom atom) {
    uint64_t hash = mix(hash_bytes(atom.name), static_cast<uint64_t>(atom.kind));
    for (const Dim operand : atom.operands) hash = mix(hash, operand.hash());
    for (auto [at, end] = atom_index.equal_range(hash); at != end; ++at) {
      const Atom& old = *at->second;
      if (old.kind == atom.kind && old.name == atom.name && old.operands == atom.operands) return {old.alone, 0};
    }
    return {atom_index.emplace(hash, &add_atom(std::move(atom)))->second->alone, 0};
  }

  Dim compound(Kind kind, std::vector<Dim> operands) {
    Atom atom{.kind = kind, .operands = std::move(operands)};
    atom.bounds = atom_bounds(kind, atom.operands);
    for (const Dim operand : atom.operands) {
      atom.youngest = std::max(atom.youngest, operand.youngest());
      atom.weight += weight_of(operand);
    }
    if (atom.bounds.low == atom.bounds.high) return atom.bounds.low;
    return atom.weight > kMaxDimWeight ? fresh(atom.bounds) : intern(std::move(atom));
  }

  Dim intern(Sum sum) {
    if (sum.overflowed) return fresh({});
    const int64_t constant = sum.constant();
    if (sum.is_constant()) return constant;
    if (constant != 0) sum.terms.pop_back();
    if (sum.terms.size() == 1 && sum.terms[0].coefficient == 1 && sum.terms[0].factors.size() == 1) {
      return {sum.terms[0].factors[0]->alone, constant};
    }
    Polynomial polynomial{.bounds = sum.bounds()};
    uint64_t hash = 1;
    for (const Term& term : sum.terms) {
      hash = mix(hash, static_cast<uint64_t>(term.coefficient));
      for (const Atom* atom : term.factors) {
        hash = mix(hash, atom->id);
        polynomial.youngest = std::max(polynomial.youngest, atom->youngest);
        polynomial.weight += atom->weight;
      }
    }
    if (polynomial.weight > kMaxDimWeight) return fresh(bounds_of(Dim(&polynomial, constant)));
    for (auto [at, end] = polynomial_index.equal_range(hash); at != end; ++at) {
      if (at->second->terms == sum.terms) return {at->second, constant};
    }
    polynomial.terms = std::move(sum.terms);
    return {polynomial_index.emplace(hash, add_polynomial(std::move(polynomial)))->second, constant};
  }

  /// `sum // divisor` for a positive divisor. What stays under the division is as small as it can be, leads with a
  /// positive term and holds no quotient that could be merged, so that equal quotients mostly have one form.
  Sum quotient(const Sum& sum, int64_t divisor) {
    if (sum.overflowed) return sum;
    const auto [whole, rest] = split_multiples(sum, divisor);
    if (rest.overflowed) return rest;
    if (rest.is_constant()) return whole;
    if (rest.terms[0].coefficient < 0) return whole - quotient(Sum(Dim(divisor - 1)) - rest, divisor);
    if (const int64_t common = std::gcd(rest.content(), divisor); common > 1) {
      return whole + quotient(split_multiples(rest, common).first, divisor / common);
    }
    for (const Term& term : rest.terms) {
      // (n // d + m) // e is (n + d * m) // (d * e).
      const Atom* inner = term.coefficient == 1 ? sole_factor(term) : nullptr;
      if (inner == nullptr || inner->kind != Kind::Quotient || !inner->operands[1].is_constant()) continue;
      const int64_t first = inner->operands[1].constant();
      if (first > kMaxSize / divisor) continue;
      return whole + quotient(Sum(inner->operands[0]) + (rest - Sum(term)) * first, first * divisor);
    }
    return whole + Sum(compound(Kind::Quotient, {intern(rest), divisor}));
  }

  /// The min, max or broadcast of two dims, as one flat set without the operands that cannot matter.
  Dim choice(Kind kind, Dim a, Dim b) {
    if (supersedes(kind, a, b)) return a;
    if (supersedes(kind, b, a)) return b;
    std::vector<Dim> set;
    const auto include = [&](Dim member) {
      if (std::any_of(set.begin(), set.end(), [&](Dim old) { return supersedes(kind, old, member); })) return;
      std::erase_if(set, [&](Dim old) { return supersedes(kind, member, old); });
      set.push_back(member);
    };
    for (const Dim side : {a, b}) {
      const Atom* atom = sole_atom(side);
      if (atom == nullptr || atom->kind != kind || (kind == Kind::Broadcast && side.constant() != 0)) {
        include(side);
        continue;
      }
      for (const Dim operand : atom->operands) include(intern(Sum(operand) + Sum(Dim(side.constant()))));
    }
    const auto place = [](Dim dim) {
      return std::pair(dim.is_constant() ? UINT32_MAX : dim.terms()->id, dim.constant());
    };
    std::sort(set.begin(), set.end(), [&](Dim x, Dim y) { return place(x) < place(y); });
    return set.size() == 1 ? set[0] : compound(kind, std::move(set));
  }
};

DimPool::DimPool() : state_(std::make_unique<State>()) {}
DimPool::~DimPool() = default;

Dim DimPool::named(std::string_view name) {
  constexpr Interval kSizes{0, kMaxSize};
  return is_placeholder(name) ? state_->fresh(kSizes, name)
                              : state_->intern(Atom{.name = std::string(name), .bounds = kSizes});
}

Dim DimPool::fresh() { return state_->fresh({0, kMaxSize}); }
Dim DimPool::fresh_signed() { return state_->fresh({}); }
uint32_t DimPool::fresh_count() const { return state_->fresh_count; }

Dim DimPool::add(Dim a, Dim b) {
  if (!a.is_constant() && !b.is_constant()) return state_->intern(Sum(a) + Sum(b));
  int64_t constant = 0;
  if (__builtin_add_overflow(a.constant(), b.constant(), &constant)) return fresh_signed();
  return {a.is_constant() ? b.terms() : a.terms(), constant};
}

Dim DimPool::subtract(Dim a, Dim b) {
  if (!b.is_constant()) return state_->intern(Sum(a) - Sum(b));
  int64_t constant = 0;
  return __builtin_sub_overflow(a.constant(), b.constant(), &constant) ? fresh_signed() : Dim(a.terms(), constant);
}

Dim DimPool::multiply(Dim a, Dim b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (!a.is_constant() || !b.is_constant()) return state_->intern(Sum(a) * Sum(b));
  int64_t product = 0;
  return __builtin_mul_overflow(a.constant(), b.constant(), &product) ? fresh_signed() : product;
}

Dim DimPool::floor_divide(Dim a, Dim b) {
  if (b == 0 || b == INT64_MIN) return fresh_signed();
  if (b == 1 || b == -1) return multiply(a, b);
  if (b.is_constant()) {
    if (a.is_constant()) return floor_quotient(a.constant(), b.constant());
    const int64_t sign = b.constant() < 0 ? -1 : 1;
    return state_->intern(state_->quotient(Sum(a) * sign, b.constant() * sign));
  }
  // The divisor is not 0 where the result is used, so what it has in common with the dividend cancels.
  const Sum divisor(b);
  const int64_t content = std::gcd(divisor.content(), b.constant() % divisor.content());
  if (const auto cancelled = divide_exactly(Sum(a), split_multiples(divisor, content).first)) {
    return state_->intern(state_->quotient(*cancelled, content));
  }
  const Sum dividend(a);
  const int64_t common = std::gcd(std::gcd(dividend.content(), content), a.constant() % content);
  return state_->compound(Kind::Quotient, {state_->intern(split_multiples(dividend, common).first),
                                           state_->intern(split_multiples(divisor, common).first)});
}

Dim DimPool::modulo(Dim a, Dim b) { return b == 0 ? fresh_signed() : subtract(a, multiply(b, floor_divide(a, b))); }

Dim DimPool::min(Dim a, Dim b) { return state_->choice(Kind::Min, a, b); }
Dim DimPool::max(Dim a, Dim b) { return state_->choice(Kind::Max, a, b); }

std::optional<Dim> DimPool::broadcast(Dim a, Dim b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (equal(a, b) == false && equal(a, 1) == false && equal(b, 1) == false) return std::nullopt;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  // Where either would do, the older one is likelier to be met again.
  return a.terms()->id < b.terms()->id ? state_->choice(Kind::Broadcast, a, b) : state_->choice(Kind::Broadcast, b, a);
}

std::optional<bool> DimPool::equal(Dim a, Dim b) {
  if (a.terms() == b.terms()) return a.constant() == b.constant();
  State::Comparison& last = state_->comparisons[mix(a.hash(), b.hash()) % state_->comparisons.size()];
  if (last.a != a || last.b != b) last = {a, b, are_equal(a, b)};
  return last.equal;
}

std::optional<bool> DimPool::less(Dim a, Dim b) {
  if (at_most(a, b, 1)) return true;
  if (at_most(b, a)) return false;
  return std::nullopt;
}

}  // namespace opgraft::rt
