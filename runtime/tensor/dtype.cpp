#include "runtime/tensor/dtype.hpp"

#include <array>

#include "runtime/tensor/convert.hpp"
#include "runtime/tensor/float_format.hpp"

namespace opgraft {
namespace {

using Kind = DTypeInfo::Kind;

constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {"unknown", Kind::Other, 0},    {"f32", Kind::Float, 32},    {"u8", Kind::Unsigned, 8},
    {"i8", Kind::Signed, 8},        {"u16", Kind::Unsigned, 16}, {"i16", Kind::Signed, 16},
    {"i32", Kind::Signed, 32},      {"i64", Kind::Signed, 64},   {"string", Kind::String, 0},
    {"bool", Kind::Bool, 8},        {"f16", Kind::Float, 16},    {"f64", Kind::Float, 64},
    {"u32", Kind::Unsigned, 32},    {"u64", Kind::Unsigned, 64}, {"c64", Kind::Complex, 64},
    {"c128", Kind::Complex, 128},   {"bf16", Kind::Float, 16},   {"f8e4m3fn", Kind::Float, 8},
    {"f8e4m3fnuz", Kind::Float, 8}, {"f8e5m2", Kind::Float, 8},  {"f8e5m2fnuz", Kind::Float, 8},
    {"u4", Kind::Unsigned, 4},      {"i4", Kind::Signed, 4},     {"f4e2m1", Kind::Float, 4},
    {"f8e8m0", Kind::Float, 8},     {"u2", Kind::Unsigned, 2},   {"i2", Kind::Signed, 2},
    {"f6e2m3", Kind::Float, 6},     {"f6e3m2", Kind::Float, 6},
});
static_assert(kDTypes.size() == static_cast<size_t>(DType::F6E3M2) + 1);

/// The binary digits of an integer type, its sign apart.
int digits(const DTypeInfo& type) {
  return type.kind == Kind::Bool ? 1 : type.bits - static_cast<int>(type.kind == Kind::Signed);
}

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kDTypes; }

const DTypeInfo& info(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  return kDTypes[number < kDTypes.size() ? number : 0];
}

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t number = 1; number < kDTypes.size(); ++number) {
    if (kDTypes[number].name == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

bool widens(DType from, DType to) {
  if (from == to) return from != DType::Unknown;
  if (!rt::is_real(from) || !rt::is_real(to)) return from == DType::C64 && to == DType::C128;
  if (is_float(from)) return is_float(to) && rt::float_format(to).includes(rt::float_format(from));
  if (is_float(to)) return to != DType::F8E8M0 && digits(info(from)) <= rt::float_format(to).mantissa_bits + 1;
  if (info(from).kind == Kind::Signed && info(to).kind != Kind::Signed) return false;
  return digits(info(from)) <= digits(info(to));
}

double round_to(DType dtype, double number) {
  if (dtype == DType::F32) return static_cast<float>(number);
  if (dtype == DType::F64 || !is_float(dtype)) return number;
  const rt::FloatFormat& format = rt::float_format(dtype);
  return format.decode(format.encode(number, {}));
}

}  // namespace opgraft
