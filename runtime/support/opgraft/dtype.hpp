#pragma once

#include <cstdint>

namespace opgraft {

/// Element types, numbered as ONNX numbers them. A file may hold a number beyond these, which is kept.
enum class DType : int32_t {
  Unknown,
  F32,
  U8,
  I8,
  U16,
  I16,
  I32,
  I64,
  String,
  Bool,
  F16,
  F64,
  U32,
  U64,
  C64,
  C128,
  BF16,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  U4,
  I4,
  F4E2M1,
  F8E8M0,
  U2,
  I2,
  F6E2M3,
  F6E3M2,
};

}  // namespace opgraft
