// Between what the public headers declare and what the engine works on.
#pragma once

#include <span>
#include <vector>

#include "opgraft/data.hpp"
#include "opgraft/natives.hpp"
#include "runtime/eval/session.hpp"

namespace opgraft {

inline Value handle(const rt::Model& model, rt::ValueId id) { return id ? Value(model, id.index) : Value(); }
inline Node handle(const rt::Model& model, rt::NodeId id) { return id ? Node(model, id.index) : Node(); }
inline Graph handle(const rt::Model& model, rt::GraphId id) { return {model, id.index}; }

template <typename Ids>
auto handles(const rt::Model& model, const Ids& ids) {
  std::vector<decltype(handle(model, ids[0]))> all;
  all.reserve(ids.size());
  for (const auto id : ids) all.push_back(handle(model, id));
  return all;
}

/// These three throw `UsageError` unless it is a live part of this model.
rt::ValueId id_in(const rt::Model& model, Value value);
rt::NodeId id_in(const rt::Model& model, Node node);
rt::GraphId id_in(const rt::Model& model, Graph graph);

Type public_type(const rt::Type& type);
rt::TypeId intern(rt::Model& model, const Type& type);

Data to_data(const rt::Model& model, const rt::Object& object);

/// The built-in functions and passes, and then the host's.
rt::Natives with_standard_natives(const Natives& host);

}  // namespace opgraft
