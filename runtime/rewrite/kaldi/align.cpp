#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "opgraft/error.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/graph/names.hpp"
#include "runtime/graph/order.hpp"
#include "runtime/rewrite/kaldi/passes.hpp"
#include "runtime/rewrite/kaldi/timing.hpp"

namespace opgraft::rt::kaldi {
namespace {

ValueId find_port(const Model& model, const std::vector<Port>& ports, std::string_view name) {
  const auto found =
      std::find_if(ports.begin(), ports.end(), [&](const Port& p) { return model[p.value].name == name; });
  return found == ports.end() ? ValueId{} : found->value;
}

/// Turns offsets in time into offsets in rows, which are the calls of a streaming model or the rows of one matrix:
/// row `i` of each value holds its frame `i - margin - delay`. IfDefined and Failover become a Where on a window of
/// rows. What is no longer read is left for `dce`.
class Aligner {
 public:
  explicit Aligner(Model& model)
      : model_(model),
        input_(find_port(model, model[Model::kMain].inputs, "input")),
        ivector_(find_port(model, model[Model::kMain].inputs, "ivector")),
        output_(find_port(model, model[Model::kMain].outputs, "output")) {
    if (model.opset("kaldi") == 0) throw Error(model.path, "this is not a Kaldi network");
    for (NodeId node = model[Model::kMain].first; node; node = model[node].next) {
      if (!is_op(model, node, "MemoryOffset")) {
        nodes_.push_back(node);
      } else if (!model.input(node, 0)) {
        throw Error(model.path, model.describe(node) + " is half of a pair whose other half is missing");
      }
    }
    const Graph& graph = model[Model::kMain];
    if (!input_ || !output_ || graph.inputs.size() != (ivector_ ? 2 : 1) || graph.outputs.size() != 1) {
      throw Error(model.path,
                  "the network must have nodes named 'input' and 'output', and no other input but 'ivector'");
    }
  }

  void streaming() {
    schedule_ = schedule_streaming(model_, input_, output_);
    streaming_ = true;
    finish(add({"", "Identity"}, {rewire()}));
  }

  void offline() {
    schedule_ = schedule_offline(model_, input_, output_);
    const Attributes margins{{"before", schedule_.margin[Past]}, {"after", schedule_.margin[Future]}};
    const ValueId trimmed = add({"kaldi", "Trim"}, {rewire()}, margins);
    const ValueId padded = interpose(input_, "Pad", {}, margins);
    if (ivector_) interpose(ivector_, "Repeat", padded, {});

    const Dim frames = model_.types.dims.named("frames");
    const Dim rows = model_.types.dims.add(frames, schedule_.margin[Past] + schedule_.margin[Future]);
    for (NodeId node = model_[Model::kMain].first; node; node = model_[node].next) {
      if (const ValueId result = model_.output(node); !model_.constant(result)) set_rows(result, rows);
    }
    set_rows(trimmed, frames);
    for (Port& port : model_[Model::kMain].inputs) port.type = set_rows(port.value, port.value == input_ ? frames : 1);
    finish(trimmed);
  }

 private:
  const Timing& timing(ValueId value) const { return schedule_.timings[value]; }

  /// The result has the type of the last input, unless one is given.
  ValueId add(const Op& op, const std::vector<ValueId>& inputs, Attributes attributes = {}, TypeId type = {}) {
    const ValueId result = model_.add_value(Model::kMain);
    model_[result].type = type ? type : model_[inputs.back()].type;
    model_.add_node(Model::kMain, model_.intern(op), inputs, {&result, 1}, model_.intern(std::move(attributes)));
    return result;
  }

  /// Puts a new node between a value and its readers.
  ValueId interpose(ValueId value, const char* op, ValueId second, Attributes attributes) {
    const ValueId result =
        add({"kaldi", op}, std::vector<ValueId>(second ? 2 : 1, second), std::move(attributes), model_[value].type);
    model_.replace_uses(value, result);
    model_.set_input(model_[result].producer, 0, value);
    return result;
  }

  void replace(NodeId node, ValueId result) {
    model_.redefine(model_.output(node), result);
    std::vector<ValueId> released;
    model_.remove_node(node, released);
  }

  TypeId set_rows(ValueId value, Dim rows) {
    const TypeId type = model_.types.tensor(model_.type(value).dtype, std::vector<Dim>{rows, width_of(model_, value)});
    return model_[value].type = type;
  }

  /// True in all rows but the `first` first and the `last` last.
  ValueId window(int64_t first, int64_t last) {
    first = std::max<int64_t>(first, 0);
    last = streaming_ ? 0 : std::max<int64_t>(last, 0);
    ValueId& result = windows_[{first, last}];
    if (result) return result;
    const TypeId type = model_.types.tensor(DType::Bool, std::vector<Dim>{model_.types.dims.fresh(), 1});
    return result = add({"kaldi", "Window"}, {input_}, {{"first", first}, {"last", last}}, type);
  }

  ValueId zeros_like(ValueId value) {
    return add({"kaldi", "Const"}, {input_}, {{"value", 0.0}, {"dim", width_of(model_, value)}}, model_[value].type);
  }

  /// Copies the nodes that are always defined, to compute what they give before and after every row.
  void add_resting_values() {
    const auto at_rest = [&](ValueId value) { return !value || timing(value).is_timeless() ? value : resting_[value]; };
    for (const NodeId node : schedule_.always_defined) {
      const ValueId result = model_.output(node);
      if (timing(result).is_timeless()) continue;
      std::vector<ValueId> inputs = model_.inputs(node);
      std::transform(inputs.begin(), inputs.end(), inputs.begin(), at_rest);
      if (is_op(model_, node, "Failover")) {
        resting_[result] = inputs[0] ? inputs[0] : inputs[1];
      } else if (is_op(model_, node, "IfDefined") || is_op(model_, node, "MemoryOffset")) {
        resting_[result] = inputs[0] ? inputs[0] : zeros_like(result);
      } else {
        resting_[result] = add(model_.op(node), inputs, model_.attributes(node), model_[result].type);
      }
    }
  }

  /// The source's rows, `t` further on. Each offset continues from the next smaller one, so that they share a history.
  void add_offsets(ValueId source, const std::set<int64_t>& shifts) {
    const ValueId rest = resting_[source];
    const auto extend = [&](const auto& begin, const auto& end) {
      Read last{source, 0};
      for (auto t = begin; t != end; ++t) {
        last = {add({"kaldi", "MemoryOffset"}, {last.source},
                    {{"t", *t - last.t}, {"element_size", std::vector<int64_t>{1, width_of(model_, source)}}}),
                *t};
        Value& row = model_[last.source];
        row.name = model_.keep(fmt::format("{}.{}{}", model_[source].name, *t < 0 ? "past" : "future", std::abs(*t)));
        row.name_is_wish = true;
        // An offset brings in zeros, which is not what a node with a bias gave before the first row.
        shifted_[{source, *t}] = rest ? add({"", "Where"}, {window(-*t, *t), last.source, rest}) : last.source;
      }
    };
    shifted_[{source, 0}] = source;
    extend(std::make_reverse_iterator(shifts.lower_bound(0)), shifts.rend());
    extend(shifts.upper_bound(0), shifts.end());
  }

  /// Where in the source's rows a reader with this delay finds the value.
  Read place_of(ValueId value, int64_t delay) const {
    const auto [source, t] = read_of(model_, value);
    return {source, timing(source).is_timeless() ? 0 : t + timing(source).delay - delay};
  }

  /// Makes every node read the right rows. Returns the rows of the output.
  ValueId rewire() {
    add_resting_values();
    const Read output = place_of(output_, schedule_.output_delay);
    std::map<ValueId, std::set<int64_t>> shifts{{output.source, {output.t}}};
    std::vector<std::vector<Read>> reads;
    for (const NodeId node : nodes_) {
      reads.emplace_back();
      for (const ValueId input : model_.inputs(node)) {
        const Read read = input ? place_of(input, timing(model_.output(node)).delay) : Read{};
        if (input) shifts[read.source].insert(read.t);
        reads.back().push_back(read);
      }
    }
    for (const auto& [source, each] : shifts) add_offsets(source, each);
    for (size_t i = 0; i < nodes_.size(); ++i) rewire(nodes_[i], reads[i]);
    return shifted_[{output.source, output.t}];
  }

  void rewire(NodeId node, const std::vector<Read>& reads) {
    const ValueId result = model_.output(node);
    const ValueId operand = model_.input(node, 0);
    for (size_t i = 0; i < reads.size(); ++i) model_.set_input(node, i, shifted_[{reads[i].source, reads[i].t}]);
    if (is_op(model_, node, "Const")) {
      replace(node, add(model_.op(node), {input_}, model_.attributes(node), model_[result].type));
    } else if (is_op(model_, node, "Switch")) {
      replace(node,
              add(model_.op(node), model_.inputs(node), {{"lag", schedule_.margin[Past] + timing(result).delay}}));
    } else if (is_op(model_, node, "IfDefined") || is_op(model_, node, "Failover")) {
      replace(node, gate(node, timing(operand)));
    }
  }

  ValueId gate(NodeId node, const Timing& operand) {
    const ValueId value = model_.input(node, 0);
    if (operand.is_always_defined()) return add({"", "Identity"}, {value});
    const auto undefined_rows = [&](Side side) {
      return schedule_.margin[side] - schedule_.context[side] + operand.context[side].value_or(0);
    };
    const int64_t delay = timing(model_.output(node)).delay;
    ValueId fallback = model_.input(node, 1);
    if (!fallback)
      fallback = model_.add_constant(Model::kMain, {}, Tensor::from_reals(DType::F32, {}, std::array{0.0}));
    const ValueId defined = window(undefined_rows(Past) + delay, undefined_rows(Future) - delay);
    return add({"", "Where"}, {defined, value, fallback}, {}, model_[value].type);
  }

  void finish(ValueId result) {
    model_[result].name = model_[output_].name;
    model_.remove_output(Model::kMain, 0);
    model_.add_output(Model::kMain, {result, model_[result].type});
    // A cycle whose offsets add up to nothing has none left.
    Sorter(model_, [&](NodeId node) { return is_op(model_, node, "MemoryOffset"); }).sorted_nodes(Model::kMain);
    settle_names(model_);
    Notes notes = model_[model_.model_notes];
    notes.emplace_back("meta.left_context", std::to_string(schedule_.context[Past]));
    notes.emplace_back("meta.right_context", std::to_string(schedule_.context[Future]));
    model_.model_notes = model_.intern(std::move(notes));
  }

  Model& model_;
  ValueId input_;
  ValueId ivector_;
  ValueId output_;
  bool streaming_ = false;
  /// The nodes that there were at the start, but for the offsets.
  std::vector<NodeId> nodes_;
  Schedule schedule_;
  std::map<ValueId, ValueId> resting_;
  std::map<std::pair<ValueId, int64_t>, ValueId> shifted_;
  std::map<std::pair<int64_t, int64_t>, ValueId> windows_;
};

}  // namespace

std::vector<Pass> passes() {
  const auto pass = [](const char* name, const char* doc, void (*run)(Model&)) {
    return Pass{name, doc, [run](Session& session) {
                  infer_all(session);
                  run(session.model);
                  return size_t{1};
                }};
  };
  return {
      {"kaldi_join_offsets", "Makes one offset again of each pair of halves.",
       [](Session& session) { return join_offsets(session.model); }},
      pass("kaldi_align_streaming", "Delays the nodes of a Kaldi network until every offset looks back.",
           [](Model& model) { Aligner(model).streaming(); }),
      pass("kaldi_align_offline", "Pads a Kaldi network's input, so that every offset moves the rows of a matrix.",
           [](Model& model) { Aligner(model).offline(); }),
      pass("kaldi_scan_cycles", "Moves each cycle of an aligned Kaldi network into a Scan.", scan_cycles),
  };
}

}  // namespace opgraft::rt::kaldi
