#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lang/ast.hpp"
#include "runtime/tensor/dtype.hpp"

/// The op table: what `op` and `extend` items declare, arranged so that one name serves every opset.
namespace opgraft::lang {

/// Older standard opsets are declared, but do not weaken what is checked at load.
constexpr int kOldestOpsetInUse = 7;

/// What an operand holds. `Value` is a graph value; the others are data, even where an opset makes them inputs.
enum class OperandKind : uint8_t {
  Value,
  Int,
  Float,
  String,
  Bool,
  DType,
  Axis,
  Tensor,
  Graph,
  Type,
  Ints,
  Floats,
  Strings,
  Axes,
  Tensors,
  Graphs,
  Other,
};

std::string_view name_of(OperandKind kind);
bool is_list(OperandKind kind);

enum class Trait : uint8_t { Commutative, Elementwise, Random, Stateful, Keep, Delay };

std::span<const std::string_view> trait_names();

/// A set of element types. Bit 0, which is no dtype's, stands for the types that are not tensors.
struct TypeSet {
  static constexpr uint64_t kEverything = UINT64_MAX;
  uint64_t bits = kEverything;

  /// Of a dtype's name, or `float`, `signed`, `unsigned`, `any` or `other`.
  static std::optional<TypeSet> named(std::string_view name);
  bool contains(DType dtype) const {
    const auto number = static_cast<uint32_t>(dtype);
    return number >= 64 ? bits == kEverything : ((bits >> number) & 1U) != 0;
  }
  /// The only member, or `DType::Unknown`.
  DType only() const;
};

/// The types that an input or output may have. Those with one `variable` have the same.
struct TypeBound {
  TypeSet set;
  int variable = -1;
};

/// A default or a type rule, with the operands that it reads.
struct Formula {
  struct Read {
    enum class From : uint8_t { Operand, Position, Rest };
    uint32_t slot = 0;
    From from = From::Operand;
    uint32_t index = 0;
  };

  const Expr* value = nullptr;
  const std::vector<Statement>* statements = nullptr;
  uint32_t frame_size = 0;
  std::vector<Read> reads;
};

/// Where one version of an op keeps an operand.
struct Place {
  enum class Kind : uint8_t { Nowhere, Input, Attribute };

  Kind kind = Kind::Nowhere;
  /// How an attribute is stored.
  OperandKind stored = OperandKind::Value;
  std::string_view stored_name;
  bool required = false;
  uint32_t input = 0;
  TypeBound bound;
  /// The value when it is absent.
  const Formula* fallback = nullptr;
};

struct OpOutput {
  TypeBound bound;
  bool optional = false;
};

struct OpFamily;
struct OpVersion;

/// What `is` declares: that a version of one op is a spelling of the op `target`.
struct Alias {
  /// One of the target's operands: the spelling's own operands (several for a variadic one), a literal, or neither.
  struct Source {
    std::vector<uint32_t> operands;
    const Formula* fixed = nullptr;
  };

  const OpVersion* version = nullptr;
  const OpFamily* target = nullptr;
  std::vector<Source> sources;
  /// The spelling's operands that the target has no word for, which must be at their defaults.
  std::vector<uint32_t> withheld;
};

struct OpVersion {
  const OpFamily* family = nullptr;
  const OpItem* item = nullptr;
  /// The op's name in files, without its domain.
  std::string_view stored_name;
  /// One for each of the family's operands.
  std::vector<Place> places;
  std::vector<OpOutput> outputs;
  /// The last output stands for any number.
  bool variadic_outputs = false;
  const Formula* type_rule = nullptr;
  const Alias* alias = nullptr;

  /// The operand that this version stores as the attribute of this name.
  std::optional<uint32_t> find_attribute(std::string_view name) const;
  bool covers(int opset) const { return item->opsets.first <= opset && opset <= item->opsets.last; }
};

struct Operand {
  std::string_view name;
  OperandKind kind = OperandKind::Value;
  /// The newest default that any version gives it.
  const Formula* fallback = nullptr;
};

/// All versions of one op.
struct OpFamily {
  /// As rules write it, with its domain.
  std::string_view name;
  std::string_view domain;
  /// The positional ones first.
  std::vector<Operand> operands;
  uint32_t positional = 0;
  /// The last positional operand is a list of any length.
  bool variadic = false;
  /// Rules use it but nothing declares it: it takes any inputs and attributes.
  bool undeclared = false;
  uint8_t traits = 0;
  /// In the order of their declarations.
  std::vector<OpVersion> versions;
  /// Other ops that spell this one.
  std::vector<const Alias*> aliases;

  bool has(Trait trait) const { return ((traits >> static_cast<unsigned>(trait)) & 1U) != 0; }
  /// The positional operands that hold one value each.
  uint32_t fixed() const { return positional - (variadic ? 1 : 0); }
  std::optional<uint32_t> find(std::string_view operand) const;
  const OpVersion& newest() const;
  /// Whether every version that is still in use needs it.
  bool requires_operand(uint32_t operand) const;
};

/// Splits `com.microsoft.Attention` at its last dot.
std::pair<std::string_view, std::string_view> split_domain(std::string_view name);

class OpTable {
 public:
  OpFamily& add(std::string_view name);
  OpFamily* find(std::string_view name);
  const OpFamily* find(std::string_view name) const;
  /// Makes a family's versions known to `versions_of`, once it has them all.
  void index(const OpFamily& family);
  /// The versions that a file's op may be in this opset. The first is its own; any may be an alias.
  std::vector<const OpVersion*> versions_of(std::string_view domain, std::string_view stored_name, int opset) const;
  const std::deque<OpFamily>& families() const { return families_; }

  std::deque<Formula> formulas;
  std::deque<Alias> aliases;

 private:
  std::deque<OpFamily> families_;
  std::unordered_map<std::string_view, OpFamily*> by_name_;
  std::unordered_map<std::string_view, std::vector<const OpVersion*>> by_stored_name_;
};

}  // namespace opgraft::lang
