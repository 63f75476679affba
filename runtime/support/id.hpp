#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace opgraft {

/// An index into the table of one kind of thing. The default id is "none", and is false.
template <typename Tag>
struct Id {
  static constexpr uint32_t kNone = UINT32_MAX;
  uint32_t index = kNone;

  explicit operator bool() const { return index != kNone; }
  friend auto operator<=>(Id, Id) = default;
};

struct IdHash {
  template <typename Tag>
  size_t operator()(Id<Tag> id) const {
    return id.index;
  }
};

/// A flat array addressed by typed ids. Adding a row invalidates references to the others.
template <typename Key, typename Row>
class Table {
 public:
  Key add(Row row) {
    rows_.push_back(std::move(row));
    return Key{size() - 1};
  }
  Row& operator[](Key key) { return rows_[key.index]; }
  const Row& operator[](Key key) const { return rows_[key.index]; }
  uint32_t size() const { return static_cast<uint32_t>(rows_.size()); }
  void reserve(size_t count) { rows_.reserve(count); }
  void resize(size_t count) { rows_.resize(count); }

 private:
  std::vector<Row> rows_;
};

}  // namespace opgraft
