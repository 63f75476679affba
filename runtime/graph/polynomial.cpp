#include "runtime/graph/polynomial.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace opgraft::rt {
namespace {

/// How many sums one proof may look at, and how many terms an exact quotient may have.
constexpr int kProofSteps = 48;
constexpr int kDivisionSteps = 64;

bool older(const Atom* a, const Atom* b) { return a->id < b->id; }

bool precedes(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(), b.factors.end(), older);
}

/// Restores the invariant of a sum whose terms were put together in any order.
Sum collected(std::vector<Term> terms, bool overflowed) {
  std::sort(terms.begin(), terms.end(), precedes);
  Sum sum;
  for (Term& term : terms) {
    if (sum.terms.empty() || sum.terms.back().factors != term.factors) {
      sum.terms.push_back(std::move(term));
    } else {
      int64_t& total = sum.terms.back().coefficient;
      overflowed |= __builtin_add_overflow(total, term.coefficient, &total);
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  // The least integer has no negation, so only a constant may be it.
  for (const Term& term : sum.terms) overflowed |= term.coefficient == INT64_MIN && !term.factors.empty();
  sum.overflowed = overflowed;
  return sum;
}

/// `a * a_times + b * b_times`, in one pass over terms that are in order already.
Sum combined(const Sum& a, int64_t a_times, const Sum& b, int64_t b_times) {
  Sum sum;
  sum.overflowed = a.overflowed || b.overflowed;
  sum.terms.reserve(a.terms.size() + b.terms.size());
  for (auto x = a.terms.begin(), y = b.terms.begin(); x != a.terms.end() || y != b.terms.end();) {
    const bool takes_x = x != a.terms.end() && (y == b.terms.end() || !precedes(*y, *x));
    const bool takes_y = y != b.terms.end() && (x == a.terms.end() || !precedes(*x, *y));
    const std::vector<const Atom*>& factors = (takes_x ? x : y)->factors;
    int64_t left = 0;
    int64_t right = 0;
    if (takes_x) sum.overflowed |= __builtin_mul_overflow((x++)->coefficient, a_times, &left);
    if (takes_y) sum.overflowed |= __builtin_mul_overflow((y++)->coefficient, b_times, &right);
    sum.overflowed |= __builtin_add_overflow(left, right, &left) || (left == INT64_MIN && !factors.empty());
    if (left != 0) sum.terms.push_back({left, factors});
  }
  return sum;
}

bool is_unbounded(int64_t end) { return end == INT64_MIN || end == INT64_MAX; }

int64_t multiply_ends(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (!is_unbounded(a) && !is_unbounded(b) && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] = std::minmax({multiply_ends(a.low, b.low), multiply_ends(a.low, b.high),
                                        multiply_ends(a.high, b.low), multiply_ends(a.high, b.high)});
  return {low, high};
}

Interval operator+(Interval a, Interval b) {
  const auto add_ends = [](int64_t x, int64_t y, int64_t unbounded) {
    int64_t total = 0;
    return x == unbounded || y == unbounded || __builtin_add_overflow(x, y, &total) ? unbounded : total;
  };
  return {add_ends(a.low, b.low, INT64_MIN), add_ends(a.high, b.high, INT64_MAX)};
}

Interval term_bounds(const Term& term) {
  if (term.factors.empty()) return {term.coefficient, term.coefficient};
  Interval product{1, 1};
  bool of_sizes = true;
  for (const Atom* atom : term.factors) {
    product = product * atom->bounds;
    of_sizes &= atom->bounds.low >= 0 && atom->bounds.high <= kMaxSize;
  }
  if (of_sizes) product.high = std::max(product.low, std::min(product.high, kMaxSize));
  return product * Interval{term.coefficient, term.coefficient};
}

bool prove(const Sum& sum, int& steps);

/// Proves `sum >= 0` by putting what bounds `atom` in the place of `term`, which is a multiple of it.
bool prove_without(const Sum& sum, const Term& term, const Atom& atom, int& steps) {
  const int64_t times = term.coefficient;
  const Sum rest = sum - Sum(term);
  if (atom.kind == Atom::Kind::Quotient) {
    // n - d < d * (n // d) <= n
    const Dim divisor = atom.operands[1];
    if (!divisor.is_constant()) return false;
    const Sum slack(Dim(times > 0 ? divisor.constant() - 1 : 0));
    return prove(combined(rest, divisor.constant(), Sum(atom.operands[0]) - slack, times), steps);
  }
  const auto holds_for = [&](Dim operand) { return prove(combined(rest, 1, Sum(operand), times), steps); };
  const bool each_is_a_bound = atom.kind == (times > 0 ? Atom::Kind::Max : Atom::Kind::Min);
  return each_is_a_bound ? std::any_of(atom.operands.begin(), atom.operands.end(), holds_for)
                         : std::all_of(atom.operands.begin(), atom.operands.end(), holds_for);
}

bool prove(const Sum& sum, int& steps) {
  if (sum.overflowed || --steps < 0) return false;
  const Interval bounds = sum.bounds();
  if (bounds.low >= 0 || bounds.high < 0) return bounds.low >= 0;
  return std::any_of(sum.terms.begin(), sum.terms.end(), [&](const Term& term) {
    const Atom* atom = sole_factor(term);
    return atom != nullptr && atom->kind != Atom::Kind::Symbol && prove_without(sum, term, *atom, steps);
  });
}

}  // namespace

Sum::Sum(Dim dim) {
  if (!dim.is_constant()) terms = dim.terms()->terms;
  if (dim.constant() != 0) terms.push_back({dim.constant(), {}});
}

Sum::Sum(Term term) {
  if (term.coefficient != 0) terms.push_back(std::move(term));
}

int64_t Sum::content() const {
  int64_t divisor = 0;
  for (const Term& term : terms) {
    if (!term.factors.empty()) divisor = std::gcd(divisor, term.coefficient);
  }
  return divisor;
}

Interval Sum::bounds() const {
  Interval total{0, 0};
  for (const Term& term : terms) total = total + term_bounds(term);
  return total;
}

Interval bounds_of(Dim dim) {
  const Interval constant{dim.constant(), dim.constant()};
  return dim.is_constant() ? constant : dim.terms()->bounds + constant;
}

Sum operator+(const Sum& a, const Sum& b) { return combined(a, 1, b, 1); }

Sum operator-(const Sum& a, const Sum& b) { return combined(a, 1, b, -1); }

Sum operator*(const Sum& a, const Sum& b) {
  std::vector<Term> terms;
  bool overflowed = a.overflowed || b.overflowed;
  for (const Term& x : a.terms) {
    for (const Term& y : b.terms) {
      Term& product = terms.emplace_back();
      overflowed |= __builtin_mul_overflow(x.coefficient, y.coefficient, &product.coefficient);
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(product.factors), older);
    }
  }
  return collected(std::move(terms), overflowed);
}

Sum operator*(const Sum& a, int64_t factor) { return combined(a, factor, {}, 0); }

std::optional<Sum> divide_exactly(Sum a, const Sum& b) {
  const Term& lead = b.terms.front();
  Sum quotient;
  for (int step = 0; step < kDivisionSteps && !a.overflowed; ++step) {
    if (a.terms.empty()) return quotient;
    const Term& top = a.terms.front();
    if (top.coefficient == INT64_MIN || top.coefficient % lead.coefficient != 0) break;
    Term part{top.coefficient / lead.coefficient, {}};
    std::set_difference(top.factors.begin(), top.factors.end(), lead.factors.begin(), lead.factors.end(),
                        std::back_inserter(part.factors), older);
    if (part.factors.size() + lead.factors.size() != top.factors.size()) break;
    quotient = quotient + Sum(part);
    a = a - b * Sum(part);
  }
  return std::nullopt;
}

bool provably_not_negative(const Sum& sum) {
  int steps = kProofSteps;
  return prove(sum, steps);
}

}  // namespace opgraft::rt
