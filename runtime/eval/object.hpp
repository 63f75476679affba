#pragma once

#include <bit>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// The most items in a list, those of the lists inside it included, and the most bytes in a string.
constexpr size_t kMaxListSize = size_t{1} << 23U;
constexpr int kMaxListNesting = 100;

/// A mistake in a rule that shows only when it runs. The interpreter adds the place and throws `Error`.
struct Fault {
  std::string message;
  std::string hint = {};
};

/// A value of the language. Immutable, and cheap to copy.
class Object {
 public:
  enum class Kind : uint8_t {
    Unbound,  ///< A variable that no pattern has bound, which reads as `none`.
    None,
    Unknown,
    Bool,
    Int,
    Float,
    Dim,  ///< Symbolic; a constant dim is an `Int`.
    String,
    List,
    DType,
    Type,
    Value,   ///< Of the graph.
    Tensor,  ///< An attribute's.
    Body,
    Bag,     ///< What `**attrs` binds: a name and its operand, in turn.
    Opaque,  ///< An attribute that rules can only pass on, such as a function's `@attr`.
    Random,  ///< `random(seed)`, until a type gives it a shape.
  };

  Object() = default;
  static Object none() { return {Kind::None, 0}; }
  /// The `none` that an absent output binds. It still knows its node, for `name`.
  static Object absent_output(NodeId node) { return {Kind::None, 0, node.index + 1}; }
  static Object unknown() { return {Kind::Unknown, 0}; }
  static Object boolean(bool truth) { return {Kind::Bool, truth ? 1 : 0}; }
  static Object boolean(std::optional<bool> truth) { return truth ? boolean(*truth) : unknown(); }
  static Object integer(int64_t number) { return {Kind::Int, number}; }
  /// An integer that equals the axis's other spelling too.
  static Object axis(int64_t number, size_t rank) { return {Kind::Int, number, static_cast<uint32_t>(rank)}; }
  /// A float that was stored in `precision` equals any number that rounds to it.
  static Object real(double number, DType precision = DType::Unknown) {
    return {Kind::Float, std::bit_cast<int64_t>(number), static_cast<uint32_t>(precision)};
  }
  static Object dim(Dim dim) {
    return dim.is_constant() ? integer(dim.constant()) : borrowed(Kind::Dim, dim.constant(), dim.terms());
  }
  static Object string(std::string text);
  /// `text` must outlive the object.
  static Object borrowed_string(std::string_view text) { return borrowed(Kind::String, std::ssize(text), text.data()); }
  static Object list(std::vector<Object> items);
  static Object dims(std::span<const Dim> dims);
  /// The outputs of an op that needs only its first, which the list can stand for.
  static Object outputs(std::vector<Object> items);
  static Object bag(std::vector<Object> names_and_operands);
  static Object dtype(DType dtype) {
    return dtype == DType::Unknown ? unknown() : Object(Kind::DType, static_cast<int64_t>(dtype));
  }
  static Object type(TypeId type) { return {Kind::Type, type.index}; }
  static Object value(ValueId value) { return value ? Object(Kind::Value, value.index) : none(); }
  static Object tensor(Tensor tensor);
  static Object body(GraphId graph) { return graph ? Object(Kind::Body, graph.index) : unknown(); }
  /// The attribute must be one of the model's interned ones.
  static Object opaque(const Attribute& attribute) { return borrowed(Kind::Opaque, 0, &attribute); }
  static Object random(int64_t seed) { return {Kind::Random, seed}; }

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_none() const { return kind_ <= Kind::None; }
  bool is_unknown() const { return kind_ == Kind::Unknown; }
  /// A bool or an int.
  bool is_whole() const { return kind_ == Kind::Bool || kind_ == Kind::Int; }
  bool is_number() const { return kind_ >= Kind::Bool && kind_ <= Kind::Float; }
  bool is_outputs() const { return kind_ == Kind::List && stands_for_first_; }

  /// Also of a bool, a dtype and a seed.
  int64_t integer() const { return word_; }
  /// Of any number.
  double real() const { return kind_ == Kind::Float ? std::bit_cast<double>(word_) : static_cast<double>(word_); }
  /// Of a bool, an int or a dim.
  Dim dim() const { return {static_cast<const Polynomial*>(held_.get()), word_}; }
  uint32_t axis_rank() const { return kind_ == Kind::Int ? detail_ : 0; }
  DType precision() const { return kind_ == Kind::Float ? static_cast<DType>(detail_) : DType::Unknown; }
  NodeId absent_from() const { return NodeId{detail_ - 1}; }
  std::string_view text() const { return {static_cast<const char*>(held_.get()), static_cast<size_t>(word_)}; }
  /// Of a list or a bag.
  std::span<const Object> items() const {
    return {static_cast<const Object*>(held_.get()), static_cast<size_t>(word_)};
  }
  DType dtype() const { return static_cast<DType>(word_); }
  TypeId type() const { return {static_cast<uint32_t>(word_)}; }
  ValueId value() const { return {static_cast<uint32_t>(word_)}; }
  GraphId body() const { return {static_cast<uint32_t>(word_)}; }
  const Tensor& tensor() const { return *static_cast<const Tensor*>(held_.get()); }
  const Attribute& attribute() const { return *static_cast<const Attribute*>(held_.get()); }
  /// The first output if this is a list of outputs, else itself.
  const Object& single() const { return is_outputs() ? items()[0] : *this; }
  /// The work of visiting all of it.
  size_t weight() const {
    return kind_ == Kind::List || kind_ == Kind::Bag ? detail_ : kind_ == Kind::String ? word_ / 8 + 1 : 1;
  }

 private:
  Object(Kind kind, int64_t word, uint32_t detail = 0) : kind_(kind), detail_(detail), word_(word) {}
  static Object borrowed(Kind kind, int64_t word, const void* target) {
    Object object(kind, word);
    object.held_ = std::shared_ptr<const void>(std::shared_ptr<const void>(), target);
    return object;
  }

  Kind kind_ = Kind::Unbound;
  bool stands_for_first_ = false;
  uint8_t nesting_ = 0;
  uint32_t detail_ = 0;
  int64_t word_ = 0;
  std::shared_ptr<const void> held_;
};

/// "a list", "an int".
std::string_view describe(Object::Kind kind);

/// As the language would write it. A graph value is its name.
std::string to_text(const Model& model, const Object& object);

/// Throws a `Fault`: "expected a list, found an int".
[[noreturn]] void expected(std::string_view what, const Object& found);

}  // namespace opgraft::rt
