#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "opgraft/dtype.hpp"

namespace opgraft {

struct DTypeInfo {
  enum class Kind : uint8_t { Other, Float, Signed, Unsigned, Bool, Complex, String };

  /// As the language spells it: the enumerator in lower case.
  std::string_view name;
  Kind kind = Kind::Other;
  /// Bits an element takes in a packed buffer; 0 for strings and unknown types.
  int bits = 0;
};

/// Indexed by the type's number.
std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

inline bool is_float(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::Float; }
inline bool is_integer(DType dtype) {
  return info(dtype).kind == DTypeInfo::Kind::Signed || info(dtype).kind == DTypeInfo::Kind::Unsigned;
}

/// Whether every value of `from` is a value of `to`.
bool widens(DType from, DType to);

/// The value that a float type stores for `number`.
double round_to(DType dtype, double number);

}  // namespace opgraft
