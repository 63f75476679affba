#include "runtime/rewrite/kaldi/timing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "opgraft/error.hpp"

namespace opgraft::rt::kaldi {
namespace {

/// None is less than any number, so it serves as minus infinity.
using Frames = std::optional<int64_t>;

constexpr const char* kUseOffline = "std/kaldi/offline converts it for whole utterances";

constexpr int64_t sign_of(Side side) { return side == Future ? 1 : -1; }

/// How far towards `side` a node reaches, given how far its input does.
Frames through(const Model& model, NodeId node, Frames input, Side side) {
  return input ? Frames(*input + sign_of(side) * offset_of(model, node)) : input;
}

/// "the cycle through a, b, c", in the file's order and without the descriptors, whose names the reader made up.
std::string name_cycle(const Model& model, std::vector<NodeId> nodes) {
  constexpr size_t kMostNamed = 8;
  std::sort(nodes.begin(), nodes.end());
  const auto rest = std::stable_partition(nodes.begin(), nodes.end(),
                                          [&](NodeId node) { return model.op(node).name.ends_with("Component"); });
  if (rest != nodes.begin()) nodes.erase(rest, nodes.end());
  std::string text = "the cycle through";
  for (size_t i = 0; i < std::min(nodes.size(), kMostNamed); ++i) {
    text += fmt::format("{} '{}'", i > 0 ? "," : "", model[model.output(nodes[i])].name);
  }
  return nodes.size() > kMostNamed ? fmt::format("{} and {} more nodes", text, nodes.size() - kMostNamed) : text;
}

[[noreturn]] void fail_too_far(const Model& model, NodeId node) {
  throw Error(model.path, fmt::format("{} reads more than {} frames away", model.describe(node), kMaxContext));
}

class Analysis {
 public:
  Analysis(const Model& model, ValueId input, ValueId output)
      : model_(model), input_(input), output_(output), components_(strong_components(model, Model::kMain)) {
    schedule_.timings.resize(model.value_count());
    for (const Side side : {Past, Future}) find_contexts(side);
    find_onsets();
    check_descriptors();
  }

  Schedule streaming() && {
    Table<ValueId, Frames> reach = from_input();
    for (const StrongComponent& component : components_) {
      if (settle(component, reach, [&](NodeId node) { return furthest(node, reach, Future); })) continue;
      throw Error(model_.path, name_cycle(model_, component.nodes) + " reads later frames, so it cannot stream",
                  kUseOffline);
    }
    if (reach[output_] > schedule_.context[Future]) {
      throw Error(model_.path,
                  fmt::format("an IfDefined or a Failover looks {} frames ahead, but the right context is {}, so the "
                              "last frames depend on where the utterance ends and the model cannot stream",
                              reach[output_].value_or(0), schedule_.context[Future]),
                  kUseOffline);
    }
    for (ValueId value{0}; value.index < model_.value_count(); ++value.index) {
      timing(value).delay = reach[value].value_or(0);
    }
    schedule_.margin = schedule_.context;
    schedule_.output_delay = schedule_.context[Future];
    postpone_descriptors();
    return std::move(schedule_);
  }

  Schedule offline() && {
    Table<ValueId, Frames> reach;
    reach.resize(model_.value_count());
    for (const StrongComponent& component : components_) {
      if (!component.is_cycle || run_towards(Future, component, reach) || run_towards(Past, component, reach)) continue;
      throw Error(model_.path, name_cycle(model_, component.nodes) + " reads both earlier and later frames of itself");
    }
    // There must be a row for each time at which some value is not at rest.
    schedule_.margin = schedule_.context;
    for (ValueId value{0}; value.index < model_.value_count(); ++value.index) {
      const Timing& each = timing(value);
      if (each.is_timeless() || is_op(model_, model_[value].producer, "MemoryOffset")) continue;
      for (const Side side : {Past, Future}) {
        const int64_t rows = schedule_.context[side] - each.onset[side].value_or(0) + sign_of(side) * each.delay;
        schedule_.margin[side] = std::max(schedule_.margin[side], rows);
      }
    }
    return std::move(schedule_);
  }

 private:
  Timing& timing(ValueId value) { return schedule_.timings[value]; }

  Table<ValueId, Frames> from_input() const {
    Table<ValueId, Frames> table;
    table.resize(model_.value_count());
    table[input_] = 0;
    return table;
  }

  Frames furthest(NodeId node, const Table<ValueId, Frames>& table, Side side) const {
    Frames most;
    for (const ValueId input : model_.inputs(node)) {
      if (input) most = std::max(most, table[input]);
    }
    return through(model_, node, most, side);
  }

  /// Applies a rising `update` until nothing changes. False if it rises without end, as only a cycle can make it.
  template <typename Update>
  bool settle(const StrongComponent& component, Table<ValueId, Frames>& table, Update update) const {
    for (bool changed = true; changed;) {
      changed = false;
      for (const NodeId node : component.nodes) {
        const Frames frames = update(node);
        if (std::abs(frames.value_or(0)) > kMaxContext) {
          if (component.is_cycle) return false;
          fail_too_far(model_, node);
        }
        for (const ValueId result : model_.outputs(node)) {
          if (result && std::exchange(table[result], frames) != frames) changed = component.is_cycle;
        }
      }
    }
    return true;
  }

  void find_contexts(Side side) {
    Table<ValueId, Frames> needs = from_input();
    const auto need = [&](NodeId node) -> Frames {
      if (is_op(model_, node, "IfDefined")) return std::nullopt;
      if (is_op(model_, node, "Failover")) return std::min(needs[model_.input(node, 0)], needs[model_.input(node, 1)]);
      return furthest(node, needs, side);
    };
    for (const StrongComponent& component : components_) {
      if (settle(component, needs, need)) continue;
      throw Error(model_.path, name_cycle(model_, component.nodes) + " has no IfDefined, so it can never start");
    }
    for (ValueId value{0}; value.index < model_.value_count(); ++value.index) {
      timing(value).context[side] = timing(value).onset[side] = needs[value];
    }
    schedule_.context[side] = std::max<int64_t>(needs[output_].value_or(0), 0);
  }

  void find_onsets() {
    const auto is_always_defined = [&](NodeId node) { return timing(model_.output(node)).is_always_defined(); };
    for (const StrongComponent& component : strong_components(model_, Model::kMain, is_always_defined)) {
      if (component.is_cycle) {
        throw Error(model_.path, name_cycle(model_, component.nodes) + " needs no input, so it has no first frame");
      }
      const NodeId node = component.nodes[0];
      schedule_.always_defined.push_back(node);
      for (const Side side : {Past, Future}) {
        Frames& earliest = timing(model_.output(node)).onset[side];
        for (const ValueId input : model_.inputs(node)) {
          const Frames onset = input ? through(model_, node, timing(input).onset[side], side) : std::nullopt;
          if (onset && (!earliest || onset < earliest)) earliest = onset;
        }
        if (std::abs(earliest.value_or(0)) > kMaxContext) fail_too_far(model_, node);
      }
    }
  }

  void check_descriptors() {
    NodeId gate;
    NodeId choice;
    for (NodeId node = model_[Model::kMain].first; node; node = model_[node].next) {
      const Timing& result = timing(model_.output(node));
      if (is_op(model_, node, "IfDefined") || is_op(model_, node, "Failover")) gate = node;
      if (is_op(model_, node, "Switch")) choice = node;
      if ((is_op(model_, node, "ReplaceIndex") && !result.is_timeless()) ||
          (choice == node && result.is_always_defined())) {
        throw Error(model_.path, fmt::format("{} is supported only on what {} from frame to frame",
                                             model_.describe(node), choice == node ? "changes" : "does not change"));
      }
    }
    // What a Switch gives can be defined at one time, undefined at the next, and defined again.
    if (gate && choice) {
      throw Error(model_.path, fmt::format("{} and {} are not supported in one network", model_.describe(choice),
                                           model_.describe(gate)));
    }
  }

  /// Gives a cycle the least delays with which it can be computed frame by frame in that direction, if it has any.
  bool run_towards(Side side, const StrongComponent& cycle, Table<ValueId, Frames>& reach) {
    const auto update = [&](NodeId node) {
      const Frames frames = furthest(node, reach, side);
      return is_op(model_, node, "MemoryOffset") ? frames : std::max<Frames>(frames, 0);
    };
    const bool settled = settle(cycle, reach, update);
    for (const NodeId node : cycle.nodes) {
      const ValueId result = model_.output(node);
      timing(result).delay = sign_of(side) * std::exchange(reach[result], std::nullopt).value_or(0);
    }
    return settled;
  }

  /// Lets a Scale or an IfDefined wait for its first reader, so that it can use the history that its input keeps.
  void postpone_descriptors() {
    Table<ValueId, Frames> latest;
    latest.resize(model_.value_count());
    const auto wait_for = [&](ValueId input, int64_t delay) {
      const auto [source, t] = read_of(model_, input);
      latest[source] = std::min(latest[source].value_or(INT64_MAX), delay - t);
    };
    wait_for(output_, schedule_.output_delay);
    for (NodeId node = model_[Model::kMain].first; node; node = model_[node].next) {
      if (is_op(model_, node, "MemoryOffset")) continue;
      for (const ValueId input : model_.inputs(node)) {
        if (input) wait_for(input, timing(model_.output(node)).delay);
      }
    }
    for (NodeId node = model_[Model::kMain].first; node; node = model_[node].next) {
      const ValueId result = model_.output(node);
      if (is_op(model_, node, "Scale") || is_op(model_, node, "IfDefined")) {
        timing(result).delay = latest[result].value_or(timing(result).delay);
      }
    }
  }

  const Model& model_;
  ValueId input_;
  ValueId output_;
  std::vector<StrongComponent> components_;
  Schedule schedule_;
};

}  // namespace

Schedule schedule_streaming(const Model& model, ValueId input, ValueId output) {
  return Analysis(model, input, output).streaming();
}

Schedule schedule_offline(const Model& model, ValueId input, ValueId output) {
  return Analysis(model, input, output).offline();
}

bool is_op(const Model& model, NodeId node, std::string_view name) {
  return node && model.op(node).name == name && model.op(node).domain == "kaldi";
}

int64_t offset_of(const Model& model, NodeId node) {
  if (!is_op(model, node, "MemoryOffset")) return 0;
  const Attribute* attribute = find_attribute(model.attributes(node), "t");
  const auto* t = attribute != nullptr ? std::get_if<int64_t>(&attribute->data) : nullptr;
  if (t == nullptr) throw Error(model.path, model.describe(node) + " has no integer t");
  if (*t < -kMaxContext || *t > kMaxContext) fail_too_far(model, node);
  return *t;
}

int64_t width_of(const Model& model, ValueId value) {
  const auto& shape = model.type(value).shape;
  if (shape && shape->size() == 2 && shape->back().is_constant()) return shape->back().constant();
  throw Error(model.path, fmt::format("'{}' must be a matrix with a known number of columns", model[value].name));
}

Read read_of(const Model& model, ValueId value) {
  Read read{value};
  for (NodeId node; is_op(model, node = model[read.source].producer, "MemoryOffset");) {
    read = {model.input(node, 0), read.t + offset_of(model, node)};
  }
  return read;
}

}  // namespace opgraft::rt::kaldi
