#include "runtime/graph/attribute.hpp"

#include <algorithm>
#include <bit>

#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

uint64_t hash_of(std::monostate /*unused*/) { return 0; }
uint64_t hash_of(int64_t number) { return static_cast<uint64_t>(number); }
uint64_t hash_of(double number) { return std::bit_cast<uint64_t>(number); }
uint64_t hash_of(const std::string& text) { return hash_bytes(text); }
uint64_t hash_of(const Tensor& tensor) { return tensor.hash(); }
uint64_t hash_of(const AttributeReference& reference) { return hash_bytes(reference.name); }
template <typename Tag>
uint64_t hash_of(Id<Tag> id) {
  return id.index;
}
template <typename Item>
uint64_t hash_of(const std::vector<Item>& items) {
  uint64_t hash = items.size();
  for (const Item& item : items) hash = mix(hash, hash_of(item));
  return hash;
}

bool same_bits(double a, double b) { return hash_of(a) == hash_of(b); }

}  // namespace

const std::string* find_note(const Notes& notes, std::string_view key) {
  for (const auto& [name, text] : notes) {
    if (name == key) return &text;
  }
  return nullptr;
}

const Attribute* find_attribute(const Attributes& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

std::vector<GraphId> bodies_in(const Attributes& attributes) {
  std::vector<GraphId> bodies;
  for (const Attribute& attribute : attributes) {
    if (const auto* one = std::get_if<GraphId>(&attribute.data)) bodies.push_back(*one);
    if (const auto* many = std::get_if<std::vector<GraphId>>(&attribute.data)) {
      bodies.insert(bodies.end(), many->begin(), many->end());
    }
  }
  return bodies;
}

bool same_data(const Attribute::Data& a, const Attribute::Data& b) {
  if (a.index() != b.index()) return false;
  if (const auto* number = std::get_if<double>(&a)) return same_bits(*number, std::get<double>(b));
  if (const auto* numbers = std::get_if<std::vector<double>>(&a)) {
    const auto& others = std::get<std::vector<double>>(b);
    return std::equal(numbers->begin(), numbers->end(), others.begin(), others.end(), same_bits);
  }
  return a == b;
}

uint64_t hash_data(const Attribute::Data& data) {
  return mix(data.index(), std::visit([](const auto& held) { return hash_of(held); }, data));
}

}  // namespace opgraft::rt
