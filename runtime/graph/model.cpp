#include "runtime/graph/model.hpp"

#include <fmt/core.h>
#include <tsl/robin_map.h>

#include <algorithm>
#include <memory_resource>

#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

/// Finds a row by its hash, moving on to the next hash after a collision.
template <typename Key, typename Row, typename Given, typename Same>
Key intern_row(tsl::robin_map<uint64_t, Key>& index, Table<Key, std::unique_ptr<const Row>>& table, uint64_t hash,
               Given&& row, Same same) {
  for (;; ++hash) {
    const auto [entry, added] = index.try_emplace(hash, Key{table.size()});
    if (added) return table.add(std::make_unique<const Row>(std::forward<Given>(row)));
    if (same(*table[entry->second], row)) return entry->second;
  }
}

}  // namespace

struct Model::Pools {
  std::pmr::monotonic_buffer_resource text;
  tsl::robin_map<uint64_t, OpId> ops;
  tsl::robin_map<uint64_t, AttributesId> attributes;
  tsl::robin_map<uint64_t, NotesId> notes;
  Notes no_notes;
};

Model::Model() : pools_(std::make_unique<Pools>()) {
  ops_.add(std::make_unique<const Op>(Op{.name = "output"}));
  attributes_.add(std::make_unique<const Attributes>());
  add_graph();
}

Model::~Model() = default;

int Model::opset(std::string_view domain) const {
  for (const Opset& imported : opsets) {
    if (imported.domain == domain) return imported.version;
  }
  return 0;
}

const Notes& Model::operator[](NotesId id) const { return id ? *notes_[id] : pools_->no_notes; }

std::vector<ValueId> Model::inputs(NodeId node) const {
  std::vector<ValueId> values(nodes_[node].input_count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = input(node, i);
  return values;
}

bool Model::is_output(ValueId value) const {
  for (UseId use = values_[value].first_use; use; use = uses_[use].next) {
    if (nodes_[uses_[use].user].op == kSink) return true;
  }
  return false;
}

const Function* Model::function_of(GraphId graph) const {
  while (graphs_[graph].owner) graph = parent(graph);
  if (graph == kMain) return nullptr;
  const auto found =
      std::find_if(functions.begin(), functions.end(), [&](const Function& f) { return f.body == graph; });
  return found == functions.end() ? nullptr : &*found;
}

std::string Model::describe(NodeId node) const {
  const std::string kind = op(node).full_name();
  if (!nodes_[node].name.empty()) return fmt::format("node '{}' ({})", nodes_[node].name, kind);
  for (const ValueId value : outputs(node)) {
    if (value && !values_[value].name.empty()) {
      return fmt::format("the {} node that gives '{}'", kind, values_[value].name);
    }
  }
  return fmt::format("an unnamed {} node", kind);
}

std::string_view Model::keep(std::string_view text) {
  if (text.empty()) return {};
  char* copy = static_cast<char*>(pools_->text.allocate(text.size(), 1));
  std::copy(text.begin(), text.end(), copy);
  return {copy, text.size()};
}

OpId Model::intern(const Op& op) {
  const uint64_t hash = mix(mix(mix(hash_bytes(op.name), hash_bytes(op.domain)), hash_bytes(op.overload)), op.version);
  return intern_row(pools_->ops, ops_, hash, op, [](const Op& a, const Op& b) {
    return a.name == b.name && a.domain == b.domain && a.overload == b.overload && a.version == b.version;
  });
}

AttributesId Model::intern(Attributes attributes) {
  if (attributes.empty()) return kNoAttributes;
  uint64_t hash = 0;
  for (const Attribute& each : attributes) {
    hash = mix(mix(mix(hash, hash_bytes(each.name)), hash_data(each.data)), each.notes.index);
  }
  return intern_row(
      pools_->attributes, attributes_, hash, std::move(attributes), [](const Attributes& a, const Attributes& b) {
        return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Attribute& x, const Attribute& y) {
          return x.name == y.name && x.notes == y.notes && same_data(x.data, y.data);
        });
      });
}

NotesId Model::intern(Notes notes) {
  if (notes.empty()) return {};
  uint64_t hash = 0;
  for (const auto& [key, text] : notes) hash = mix(mix(hash, hash_bytes(key)), hash_bytes(text));
  return intern_row(pools_->notes, notes_, hash, std::move(notes), std::equal_to<>());
}

StoredId Model::store(Tensor tensor, NotesId notes) { return stored_.add({std::move(tensor), notes}); }

void Model::reserve(size_t nodes, size_t values, size_t uses) {
  nodes_.reserve(nodes);
  values_.reserve(values);
  results_.reserve(values);
  uses_.reserve(uses);
}

}  // namespace opgraft::rt
