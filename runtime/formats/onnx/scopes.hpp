#pragma once

#include <tsl/robin_set.h>

#include <string_view>
#include <vector>

#include "runtime/graph/model.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt::onnx {

/// The values that are visible by name while nested graphs are being read.
class Scopes {
 public:
  explicit Scopes(const Model& model) : model_(model) {}

  /// With room for `count` values.
  void enter(size_t count) { scopes_.emplace_back(0, NameHash{&model_}, SameName{&model_}).reserve(count); }
  void leave() { scopes_.pop_back(); }
  size_t depth() const { return scopes_.size(); }

  /// False if the innermost graph has a value of that name already.
  bool define(ValueId value) { return scopes_.back().insert(value).second; }

  ValueId find_innermost(std::string_view name) const { return find_in(scopes_.back(), name); }
  ValueId find(std::string_view name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const ValueId value = find_in(*scope, name)) return value;
    }
    return {};
  }

 private:
  // A table holds only ids, and finds their names in the model.
  struct NameHash {
    const Model* model;
    size_t operator()(std::string_view name) const { return hash_bytes(name); }
    size_t operator()(ValueId value) const { return hash_bytes((*model)[value].name); }
  };
  struct SameName {
    using is_transparent = void;
    const Model* model;
    bool operator()(ValueId value, std::string_view name) const { return (*model)[value].name == name; }
    bool operator()(ValueId a, ValueId b) const { return (*model)[a].name == (*model)[b].name; }
  };
  using Scope = tsl::robin_set<ValueId, NameHash, SameName, std::allocator<ValueId>, /*StoreHash=*/true>;

  static ValueId find_in(const Scope& scope, std::string_view name) {
    const auto found = scope.find(name);
    return found == scope.end() ? ValueId{} : *found;
  }

  const Model& model_;
  std::vector<Scope> scopes_;
};

}  // namespace opgraft::rt::onnx
