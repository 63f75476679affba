#include "runtime/support/huge_pages.hpp"

#include <sys/mman.h>

#include <memory>

namespace opgraft {

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t size) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20U;
  if (std::align(kHugePage, kHugePage, data, size) != nullptr) madvise(data, size - size % kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace opgraft
