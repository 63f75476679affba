#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/dim.hpp"

/// The algebra behind `Dim`: sums of products of atoms, and what can be proved about them.
namespace opgraft::rt {

/// No size, and no product of sizes, is larger. This is what makes `min(seq, INT64_MAX - 1)` be `seq`.
constexpr int64_t kMaxSize = int64_t{1} << 48U;

/// The values that something may take, both ends included. The ends of `int64_t` stand for no bound.
struct Interval {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

/// A factor that the algebra does not multiply out.
struct Atom {
  enum class Kind : uint8_t {
    Symbol,
    Quotient,  ///< The first operand over the second, rounded down.
    Min,       ///< This and the next two take a set of operands, and equal one of them.
    Max,
    Broadcast,  ///< Whichever operand is not 1, if there is one.
  };

  Kind kind = Kind::Symbol;
  std::vector<Dim> operands;
  /// Of a named symbol.
  std::string name;
  Interval bounds;
  /// In order of creation.
  uint32_t id = 0;
  uint32_t youngest = 0;
  /// How many atoms it takes to write it out.
  uint32_t weight = 1;
  /// The polynomial that is just this atom.
  const Polynomial* alone = nullptr;
};

struct Term {
  int64_t coefficient = 0;
  /// By id, repeated for a power. None in a constant term.
  std::vector<const Atom*> factors;

  friend bool operator==(const Term&, const Term&) = default;
};

/// The part of a dim that is not constant, interned.
struct Polynomial {
  std::vector<Term> terms;
  Interval bounds;
  uint32_t id = 0;
  uint32_t youngest = 0;
  uint32_t weight = 0;
};

/// A polynomial being worked on. No coefficient is 0, and the terms are in graded lexicographic order, so the first
/// one leads and a constant one comes last.
struct Sum {
  std::vector<Term> terms;
  /// A coefficient overflowed on the way here, so the terms mean nothing.
  bool overflowed = false;

  Sum() = default;
  explicit Sum(Dim dim);
  explicit Sum(Term term);

  int64_t constant() const { return !terms.empty() && terms.back().factors.empty() ? terms.back().coefficient : 0; }
  bool is_constant() const { return terms.empty() || terms.front().factors.empty(); }
  /// The greatest common divisor of the coefficients of the terms that have factors; 0 when there are none.
  int64_t content() const;
  Interval bounds() const;
};

Sum operator+(const Sum& a, const Sum& b);
Sum operator-(const Sum& a, const Sum& b);
Sum operator*(const Sum& a, const Sum& b);
Sum operator*(const Sum& a, int64_t factor);

/// `a / b`, if it is a polynomial with integer coefficients. `b` is not 0.
std::optional<Sum> divide_exactly(Sum a, const Sum& b);

/// True only if it is at least 0 for all values of its symbols. Gives up after a bounded effort.
bool provably_not_negative(const Sum& sum);

Interval bounds_of(Dim dim);

/// The atom that a term is a multiple of, if it has one factor.
inline const Atom* sole_factor(const Term& term) { return term.factors.size() == 1 ? term.factors[0] : nullptr; }

/// Rounds down. `b` is not 0, and not -1 when `a` is the least integer.
inline int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

}  // namespace opgraft::rt
