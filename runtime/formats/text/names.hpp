#pragma once

#include <tsl/robin_map.h>

#include <string_view>
#include <vector>

#include "lang/source.hpp"
#include "runtime/eval/object.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt::text {

/// What the names of a text stand for while its nested graphs are read. Names are views of that text.
class Names {
 public:
  explicit Names(Model& model) : model_(model) {}

  size_t depth() const { return scopes_.size(); }
  void enter(GraphId graph) { scopes_.push_back({graph}); }
  /// The outermost graph adds a diagnostic for each name that was read and never defined.
  void leave(std::vector<Diagnostic>& diagnostics);
  /// After an error.
  void unwind(size_t depth) { scopes_.resize(depth); }
  GraphId graph() const { return scopes_.back().graph; }

  /// Invalidated by `bind`.
  const Object* find(std::string_view name) const;
  /// False if it hides a name of the same graph.
  bool bind(std::string_view name, Object object);
  /// Its graph value, or for a name that is not defined yet a stand-in which `bind` replaces. None for other data.
  ValueId value(std::string_view name, lang::Span span);
  /// Whether any name was read before it was defined.
  bool read_ahead() const { return read_ahead_; }

 private:
  struct Hash {
    size_t operator()(std::string_view name) const { return hash_bytes(name); }
  };
  struct Awaited {
    ValueId stand_in;
    lang::Span span;
  };
  struct Scope {
    GraphId graph;
    /// Indices into `objects`, which keeps the table small.
    tsl::robin_map<std::string_view, uint32_t, Hash> bound;
    std::vector<Object> objects;
    tsl::robin_map<std::string_view, Awaited, Hash> awaited;
  };

  void replace(ValueId stand_in, ValueId value);
  void report(const Scope& scope, std::vector<Diagnostic>& diagnostics) const;

  Model& model_;
  std::vector<Scope> scopes_;
  bool read_ahead_ = false;
};

}  // namespace opgraft::rt::text
