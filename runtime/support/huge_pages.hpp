#pragma once

#include <cstddef>

namespace opgraft {

/// Faulting a large buffer in by small pages takes several times as long as filling it, and so does jumping about in
/// it.
void prefer_huge_pages(void* data, size_t size);

}  // namespace opgraft
