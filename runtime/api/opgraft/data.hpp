#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "opgraft/error.hpp"
#include "opgraft/graph.hpp"

namespace opgraft {

/// What is not known before the model runs. A rule whose guard or replacement is unknown does not fire.
struct Unknown {
  /// If it is a symbolic size: `batch`, `2 * seq`.
  std::string size;
};

/// Thrown on asking for a number that is `Unknown`, or for the tensor of a value that is not constant. Out of a native
/// function it is no mistake: the call gives unknown.
class NotKnown : public Error {
 public:
  NotKnown() : Error("this is not known before the model runs") {}
};

/// A value of the rule language: an attribute, or an argument or the result of a native function.
class Data {
 public:
  using None = std::monostate;
  using List = std::vector<Data>;
  using Variant =
      std::variant<None, Unknown, bool, int64_t, double, std::string, List, DType, Type, Tensor, Value, Graph>;

  Data() = default;
  Data(Unknown unknown) : held_(std::move(unknown)) {}
  template <std::integral Integer>
  Data(Integer number) : held_(static_cast<std::conditional_t<std::same_as<Integer, bool>, bool, int64_t>>(number)) {}
  Data(double number) : held_(number) {}
  Data(const char* text) : held_(std::string(text)) {}
  Data(std::string_view text) : held_(std::string(text)) {}
  Data(std::string text) : held_(std::move(text)) {}
  Data(DType dtype) : held_(dtype) {}
  Data(Type type) : held_(std::move(type)) {}
  Data(Tensor tensor) : held_(std::move(tensor)) {}
  Data(Value value) : held_(value ? Variant(value) : Variant()) {}
  Data(Graph body) : held_(body) {}
  Data(std::initializer_list<Data> items) : held_(List(items)) {}
  Data(List items) : held_(std::move(items)) {}
  template <typename Item>
  Data(const std::vector<Item>& items) : held_(List(items.begin(), items.end())) {}
  template <typename Item>
  Data(std::optional<Item> item) : Data(item ? Data(*std::move(item)) : Data()) {}

  const Variant& variant() const { return held_; }

  /// `T` is one of `Variant`'s.
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(held_);
  }

  /// `T` is one of `Variant`'s, any number type, or a vector or an optional of such. An integer serves as a float or a
  /// bool, and a constant `Value` as a `Tensor`. Throws `Error` if it is something else or does not fit.
  template <typename T>
  T as() const {
    return get(std::type_identity<T>());
  }

 private:
  template <typename T>
  T get(std::type_identity<T> /*wanted*/) const {
    if (const T* held = std::get_if<T>(&held_)) return *held;
    refuse(index_of<T>());
  }
  template <std::integral T>
  T get(std::type_identity<T> /*wanted*/) const {
    const int64_t number = integer();
    if constexpr (!std::same_as<T, bool>) {
      if (!std::in_range<T>(number)) throw Error(std::to_string(number) + " is out of range here");
    }
    return static_cast<T>(number);
  }
  template <std::floating_point T>
  T get(std::type_identity<T> /*wanted*/) const {
    return static_cast<T>(real());
  }
  template <typename Item>
  std::vector<Item> get(std::type_identity<std::vector<Item>> /*wanted*/) const {
    if (!is<List>()) refuse(index_of<List>());
    std::vector<Item> items;
    for (const Data& item : std::get<List>(held_)) items.push_back(item.as<Item>());
    return items;
  }
  template <typename Item>
  std::optional<Item> get(std::type_identity<std::optional<Item>> /*wanted*/) const {
    return is<None>() ? std::nullopt : std::optional<Item>(as<Item>());
  }
  Data get(std::type_identity<Data> /*wanted*/) const { return *this; }
  Tensor get(std::type_identity<Tensor> wanted) const;

  template <typename T, typename... All>
  static constexpr size_t index_in(std::type_identity<std::variant<All...>> /*variant*/) {
    size_t index = 0;
    static_cast<void>(((!std::same_as<T, All> && ++index) && ...));
    return index;
  }
  template <typename T>
  static size_t index_of() {
    return index_in<T>(std::type_identity<Variant>());
  }

  int64_t integer() const;
  double real() const;
  /// `wanted` is an index into `Variant`.
  [[noreturn]] void refuse(size_t wanted) const;

  Variant held_;
};

}  // namespace opgraft
