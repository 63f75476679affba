#pragma once

#include <cstdint>
#include <string_view>

namespace opgraft {

uint64_t hash_bytes(std::string_view bytes);

/// Folds `word` into a running hash.
inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL;
  return hash ^ (hash >> 32U);
}

}  // namespace opgraft
