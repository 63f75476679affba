#include "runtime/graph/names.hpp"

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <string>

#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

// Names are compared by their hashes, which halves the tables. A collision only adds a needless suffix.

bool is_live(const Model& model, ValueId value) {
  const Value& row = model[value];
  return row.kind != Value::Kind::Dead && (row.kind != Value::Kind::Result || row.producer) && model[row.graph].alive;
}

bool is_live(const Model& model, NodeId node) { return model[node].alive; }

template <typename Key, typename Visit>
void for_each_live(const Model& model, uint32_t count, Visit visit) {
  for (Key key{0}; key.index < count; ++key.index) {
    if (is_live(model, key)) visit(key);
  }
}

/// A name that a rule gave to one of the model's inputs or outputs wins over an inner value's.
void yield_to_interface(Model& model) {
  const Graph& main = model[Model::kMain];
  tsl::robin_map<std::string_view, ValueId> owners;
  for (const std::vector<Port>* ports : {&main.inputs, &main.outputs}) {
    for (const Port& port : *ports) {
      const Value& row = model[port.value];
      if (is_live(model, port.value) && !row.name_is_wish) owners.try_emplace(row.name, port.value);
    }
  }
  for_each_live<ValueId>(model, model.value_count(), [&](ValueId value) {
    Value& row = model[value];
    if (row.graph != Model::kMain || row.name_is_wish || row.pinned) return;
    const auto owner = owners.find(row.name);
    row.name_is_wish = owner != owners.end() && owner->second != value;
  });
}

/// A body's value gives up its name if that hides an outer value from one of its readers.
void yield_to_captures(Model& model) {
  const auto key = [](GraphId graph, std::string_view name) { return mix(hash_bytes(name), graph.index); };
  tsl::robin_map<uint64_t, ValueId> inner;
  for_each_live<ValueId>(model, model.value_count(), [&](ValueId value) {
    const Value& row = model[value];
    if (model[row.graph].owner && !row.name_is_wish) inner.try_emplace(key(row.graph, row.name), value);
  });
  for_each_live<NodeId>(model, model.node_count(), [&](NodeId node) {
    if (!model[model[node].graph].owner) return;
    for (size_t i = 0; i < model[node].input_count; ++i) {
      const ValueId read = model.input(node, i);
      if (!read || model[read].name_is_wish) continue;
      for (GraphId graph = model[node].graph; graph && graph != model[read].graph; graph = model.parent(graph)) {
        const auto hider = inner.find(key(graph, model[read].name));
        if (hider != inner.end()) model[hider->second].name_is_wish = true;
      }
    }
  });
}

void name_after_ops(Model& model) {
  for_each_live<ValueId>(model, model.value_count(), [&](ValueId value) {
    Value& row = model[value];
    if (!row.name.empty()) return;
    if (row.producer) {
      row.name = model.op(row.producer).name;
    } else {
      row.name = row.kind == Value::Kind::Input ? "input" : "constant";
    }
    row.name_is_wish = true;
  });
}

/// Names are unique across the whole model, so that a new one can neither hide nor be hidden.
template <typename Key>
void grant_wishes(Model& model, uint32_t count) {
  std::vector<Key> wishes;
  size_t named = 0;
  for_each_live<Key>(model, count, [&](Key key) {
    if (model[key].name.empty()) return;
    ++named;
    if (model[key].name_is_wish) wishes.push_back(key);
  });
  if (wishes.empty()) return;

  tsl::robin_set<uint64_t> taken;
  taken.reserve(named);
  for_each_live<Key>(model, count, [&](Key key) {
    if (!model[key].name.empty() && !model[key].name_is_wish) taken.insert(hash_bytes(model[key].name));
  });
  // Free names go first, so that a suffix never takes one that is wished for.
  std::erase_if(wishes, [&](Key key) {
    model[key].name_is_wish = false;
    return taken.insert(hash_bytes(model[key].name)).second;
  });
  tsl::robin_map<uint64_t, uint32_t> last_suffixes;
  std::string name;
  for (const Key key : wishes) {
    uint32_t& suffix = last_suffixes[hash_bytes(model[key].name)];
    do {
      name.assign(model[key].name).append("_").append(std::to_string(++suffix));
    } while (!taken.insert(hash_bytes(name)).second);
    model[key].name = model.keep(name);
  }
}

}  // namespace

void settle_names(Model& model) {
  yield_to_interface(model);
  if (model.graph_count() > 1) yield_to_captures(model);
  name_after_ops(model);
  grant_wishes<ValueId>(model, model.value_count());
  grant_wishes<NodeId>(model, model.node_count());
}

}  // namespace opgraft::rt
