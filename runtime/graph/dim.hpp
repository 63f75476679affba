#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace opgraft::rt {

struct Polynomial;

/// An integer that may depend on sizes known only at run time: a constant plus an interned polynomial over symbols.
/// Symbols are at least 0. `==` is sameness of form; `equal` asks about the numbers.
class Dim {
 public:
  Dim() = default;
  Dim(int64_t number) : constant_(number) {}  // NOLINT(google-explicit-constructor): a number is a dim
  Dim(const Polynomial* terms, int64_t constant) : terms_(terms), constant_(constant) {}

  bool is_constant() const { return terms_ == nullptr; }
  /// The whole value of a constant dim.
  int64_t constant() const { return constant_; }
  const Polynomial* terms() const { return terms_; }

  /// The name of a dim that is one named symbol, else "".
  std::string_view name() const;
  /// The serial number of the youngest fresh symbol in it, or 0 when it has none.
  uint32_t youngest() const;
  /// As the language writes it: `batch * seq`, `(h + 1) // 2`; fresh symbols are `?`.
  std::string text() const;
  /// Its value when the symbols have these values; none if one has none.
  std::optional<int64_t> evaluate(const std::function<std::optional<int64_t>(Dim symbol)>& value_of) const;
  /// Depends on the order of creation and not on addresses.
  uint64_t hash() const;

  friend bool operator==(Dim, Dim) = default;

 private:
  const Polynomial* terms_ = nullptr;
  int64_t constant_ = 0;
};

/// Owns the symbols and polynomials of one model.
class DimPool {
 public:
  DimPool();
  DimPool(const DimPool&) = delete;
  DimPool& operator=(const DimPool&) = delete;
  ~DimPool();

  /// The same symbol for the same name.
  Dim named(std::string_view name);
  /// A new size, equal only to itself.
  Dim fresh();
  /// A new integer that may be negative: an unknown element of a tensor.
  Dim fresh_signed();
  /// How many fresh symbols there are; the serial number of the last.
  uint32_t fresh_count() const;

  /// A result that overflows, divides by zero or outgrows the limit on a polynomial's size is a fresh symbol.
  Dim add(Dim a, Dim b);
  Dim subtract(Dim a, Dim b);
  Dim multiply(Dim a, Dim b);
  Dim floor_divide(Dim a, Dim b);
  Dim modulo(Dim a, Dim b);
  Dim min(Dim a, Dim b);
  Dim max(Dim a, Dim b);
  /// The size that two dims broadcast to, given that they do; none if they provably do not.
  std::optional<Dim> broadcast(Dim a, Dim b);

  /// None when it depends on the symbols' values.
  std::optional<bool> equal(Dim a, Dim b);
  std::optional<bool> less(Dim a, Dim b);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace opgraft::rt
