#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace opgraft {

/// Faulting a large buffer in by small pages takes several times as long as filling it, and so does jumping about in
/// it.
void prefer_huge_pages(void* data, size_t size);

/// For tables that have a row for each node.
template <typename Row>
struct HugePageAllocator : std::allocator<Row> {
  HugePageAllocator() = default;
  template <typename Other>
  HugePageAllocator(const HugePageAllocator<Other>& /*other*/) {}

  Row* allocate(size_t count) {
    Row* rows = std::allocator<Row>::allocate(count);
    prefer_huge_pages(rows, count * sizeof(Row));
    return rows;
  }
};

template <typename Row>
using LargeVector = std::vector<Row, HugePageAllocator<Row>>;

}  // namespace opgraft
