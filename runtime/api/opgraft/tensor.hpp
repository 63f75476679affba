#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "opgraft/dtype.hpp"

namespace opgraft {

namespace rt {
class Tensor;
}

/// The size of an axis: a number, the name of a size that is left open, or "?" for an open size without a name.
using Size = std::variant<int64_t, std::string>;

/// What is known of a tensor: `{DType::F32, {"batch", 8}}`. The default is to know nothing.
struct Type {
  Type() = default;
  /// Of any rank.
  Type(DType elements) : dtype(elements) {}
  Type(DType elements, std::vector<Size> sizes) : dtype(elements), shape(std::move(sizes)) {}

  DType dtype = DType::Unknown;
  std::optional<std::vector<Size>> shape;

  friend bool operator==(const Type&, const Type&) = default;
};

/// The element type that a C++ number type is.
template <typename Number>
  requires std::is_arithmetic_v<Number> && (sizeof(Number) <= 8)
constexpr DType dtype_for() {
  constexpr DType kSigned[] = {DType::I8, DType::I16, DType::I32, DType::I64};
  constexpr DType kUnsigned[] = {DType::U8, DType::U16, DType::U32, DType::U64};
  if (std::is_same_v<Number, bool>) return DType::Bool;
  if (std::is_floating_point_v<Number>) return sizeof(Number) == 4 ? DType::F32 : DType::F64;
  return (std::is_signed_v<Number> ? kSigned : kUnsigned)[std::countr_zero(sizeof(Number))];
}

/// An immutable array, cheap to copy. It may outlive its model. Its elements are read or computed only when asked for.
class Tensor {
 public:
  using Shape = std::vector<int64_t>;

  /// Elements are row-major. These three throw `Error` unless they fill the shape.
  template <typename Number>
  Tensor(Shape shape, const std::vector<Number>& elements)
      : Tensor(dtype_for<Number>(), std::move(shape),
               {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Number)}) {}
  Tensor(Shape shape, std::vector<std::string> strings);
  /// Little-endian; types narrower than a byte fill each from its lowest bit.
  Tensor(DType dtype, Shape shape, std::string_view bytes);

  DType dtype() const;
  const Shape& shape() const;
  int64_t count() const;
  uint64_t byte_size() const;

  /// This and `cast` convert as ONNX's Cast does, and throw `Error` for strings and complex numbers.
  template <typename Number>
  std::vector<Number> elements() const {
    const Tensor converted = cast(dtype_for<Number>());
    std::vector<Number> numbers(static_cast<size_t>(count()));
    converted.copy_bytes(numbers.data());
    return numbers;
  }
  Tensor cast(DType dtype) const;
  /// Writes `byte_size()` bytes.
  void copy_bytes(void* target) const;
  /// Empty unless the type is `String`.
  const std::vector<std::string>& strings() const;

  explicit Tensor(rt::Tensor tensor);
  const rt::Tensor& internal() const { return *tensor_; }

 private:
  std::shared_ptr<const rt::Tensor> tensor_;
};

/// As the language spells them: `f32`, `f32[batch, 8]`.
std::string_view name_of(DType dtype);
std::string to_text(const Type& type);

}  // namespace opgraft
