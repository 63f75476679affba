#include "runtime/api/value_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "opgraft/model.hpp"
#include "runtime/formats/openvino/spelling.hpp"
#include "runtime/graph/find.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft {
namespace {

using rt::ValueId;
namespace note = rt::openvino::note;

/// A value that nothing defines or reads stands only for a record that some tool left behind.
bool exists(const rt::Model& model, ValueId value) {
  const rt::Value& row = model[value];
  if (row.kind == rt::Value::Kind::Result) return row.producer && model[row.graph].alive;
  return row.kind != rt::Value::Kind::Dead && (row.kind != rt::Value::Kind::Opaque || model.is_read(value));
}

std::vector<std::string> listed_names(const rt::Notes& notes, std::string_view key) {
  const std::string* text = rt::find_note(notes, key);
  return text != nullptr ? rt::openvino::split_names(*text) : std::vector<std::string>();
}

/// The notes of a value or a port once the tensor name `old` is gone, and with any claim to have no name.
rt::NotesId without_name(rt::Model& model, rt::NotesId id, const std::string& old) {
  rt::Notes notes = model[id];
  std::erase_if(notes, [](const auto& each) { return each.first == note::kNameless; });
  for (auto& [key, text] : notes) {
    if (key != note::kAliases && key != note::kOutputAliases) continue;
    std::vector<std::string> names = rt::openvino::split_names(text);
    std::erase(names, old);
    text = rt::openvino::join_names(names);
  }
  return model.intern(std::move(notes));
}

/// Frees the new names. A value in a body gives way, since nobody outside knows it.
void make_room(rt::Model& model, const std::map<ValueId, std::string>& renamed, const std::set<std::string>& names) {
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
    rt::Value& row = model[value];
    if (row.kind == rt::Value::Kind::Dead || row.name_is_wish || renamed.contains(value)) continue;
    std::vector<std::string> own = listed_names(model[row.notes], note::kAliases);
    own.emplace_back(row.name);
    const auto taken = std::find_first_of(own.begin(), own.end(), names.begin(), names.end());
    if (taken == own.end()) continue;
    if (!exists(model, value)) {
      row.kind = rt::Value::Kind::Dead;
    } else if (row.graph != rt::Model::kMain) {
      row.name_is_wish = true;
    } else {
      throw Error(model.path, fmt::format("another value is called '{}' already", *taken), "rename that one too");
    }
  }
}

}  // namespace

ValueNames::ValueNames(const rt::Model& model) : model_(model) {
  std::vector<ValueId> all;
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
    if (model[value].graph == rt::Model::kMain && exists(model, value)) all.push_back(value);
  }
  // Where names clash, a value's own comes first, and one that it only wishes for after that.
  std::stable_partition(all.begin(), all.end(), [&](ValueId value) { return !model[value].name_is_wish; });
  for (const ValueId value : all) values_.emplace(model[value].name, value);
  for (const ValueId value : all) {
    const rt::Notes& notes = model[model[value].notes];
    for (std::string& alias : listed_names(notes, note::kAliases)) values_.emplace(std::move(alias), value);
    if (const std::string* layer = rt::find_note(notes, note::kLayer)) values_.emplace(*layer, value);
  }
  for (const ValueId value : all) {
    const rt::NodeId node = model[value].producer;
    if (node && model[node].output_count == 1) values_.emplace(model[node].name, value);
  }
  values_.erase("");
}

ValueId ValueNames::find(const std::string& name) const {
  const auto found = values_.find(name);
  if (found != values_.end()) return found->second;
  const std::string_view bare = rt::without_backticks(name);
  return bare != name ? find(std::string(bare)) : ValueId{};
}

ValueId ValueNames::value(const std::string& name) const {
  if (const ValueId found = find(name)) return found;
  for (ValueId inner{0}; inner.index < model_.value_count(); ++inner.index) {
    if (model_[inner].name != name || name.empty() || !exists(model_, inner)) continue;
    const rt::NodeId owner = model_[model_[inner].graph].owner;
    throw Error(model_.path, fmt::format("'{}' is inside {}, not in the main graph", name,
                                         owner ? model_.describe(owner) : "a function"));
  }
  std::vector<std::string_view> names;
  names.reserve(values_.size());
  for (const auto& each : values_) names.emplace_back(each.first);
  const std::string nearest = did_you_mean(name, names);
  throw Error(model_.path, fmt::format("no value is called '{}'", name),
              nearest.empty()
                  ? "`opgraft show` prints every name; options go by those, and not by the new ones of --rename"
                  : nearest);
}

ValueId ValueNames::input(const std::string& name) const {
  const ValueId found = find(name);
  if (found && model_[found].kind == rt::Value::Kind::Input) return found;
  std::vector<std::string_view> names;
  std::string all;
  for (const rt::Port& port : model_[rt::Model::kMain].inputs) {
    if (model_[port.value].kind != rt::Value::Kind::Input) continue;
    names.push_back(model_[port.value].name);
    if (!model_[port.value].stored) all += fmt::format("{}'{}'", all.empty() ? "the inputs are " : ", ", names.back());
  }
  const std::string nearest = did_you_mean(name, names);
  throw Error(model_.path, fmt::format("no input is called '{}'", name), nearest.empty() ? all : nearest);
}

std::vector<ValueId> ValueNames::values(const std::vector<std::string>& items) const {
  std::vector<ValueId> found;
  std::set<ValueId> seen;
  for (const std::string& item : items) {
    for (size_t begin = 0, end = 0; begin <= item.size(); begin = end + 1) {
      // The longest name that starts here, or else what comes before the next comma.
      const size_t shortest = std::min(item.find(',', begin), item.size());
      for (end = item.size(); end > shortest && !find(item.substr(begin, end - begin));) end = item.rfind(',', end - 1);
      const ValueId each = value(item.substr(begin, end - begin));
      if (seen.insert(each).second) found.push_back(each);
    }
  }
  return found;
}

void rename_values(rt::Model& model, const std::map<std::string, std::string>& new_names) {
  const ValueNames names(model);
  std::map<ValueId, std::string> renamed;
  std::set<std::string> wanted;
  for (const auto& [old, name] : new_names) {
    if (name.empty()) throw UsageError(fmt::format("the new name of '{}' is empty", old));
    if (!wanted.insert(name).second) throw UsageError(fmt::format("two values cannot both be called '{}'", name));
    const ValueId value = names.value(old);
    if (model[value].pinned) {
      throw Error(model.path, fmt::format("'{}' cannot be renamed, since the model refers to it by name", old));
    }
    if (!renamed.emplace(value, name).second) throw Error(model.path, fmt::format("'{}' is renamed twice", old));
  }
  make_room(model, renamed, wanted);
  for (const auto& [old, name] : new_names) {
    const ValueId value = names.value(old);
    model[value].name = model.keep(name);
    model[value].name_is_wish = false;
    model[value].notes = without_name(model, model[value].notes, old);
    for (rt::Port& port : model[rt::Model::kMain].outputs) {
      if (port.value == value) port.notes = without_name(model, port.notes, old);
    }
  }
}

}  // namespace opgraft
