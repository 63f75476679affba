#include "runtime/rewrite/verify/equivalence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/eval/samples.hpp"
#include "runtime/rewrite/verify/rounding.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/tensor/convert.hpp"
#include "runtime/tensor/text.hpp"

namespace opgraft::rt {
namespace {

using Spread = Sampling::Spread;

/// For symbolic dims, as in `Sampling`.
struct Sizes {
  int64_t first;
  int64_t step;
};

struct Trial {
  Spread spread;
  Sizes sizes;
};

/// Unlike sizes show axes that were mixed up, equal ones let symbols meet, and ones broadcast.
constexpr std::array<Trial, kKindsOfTrial> kTrials{{{Spread::Wide, {2, 1}},
                                                    {Spread::Boundary, {3, 0}},
                                                    {Spread::Small, {2, 1}},
                                                    {Spread::Positive, {5, 2}},
                                                    {Spread::Tiny, {2, 0}},
                                                    {Spread::Typical, {1, 0}},
                                                    {Spread::Boundary, {1, 1}}}};

/// For an original that cannot take a trial's own sizes: it may tie symbols together, divide them or slide a window.
constexpr std::array<Sizes, 7> kOtherSizes{{{2, 0}, {4, 0}, {1, 0}, {3, 0}, {8, 0}, {12, 0}, {32, 0}}};

std::string label(const Model& model, ValueId value) {
  return model[value].name.empty() ? "" : fmt::format(" '{}'", model[value].name);
}

bool has_open_dims(const Subgraph& subgraph) {
  return std::any_of(subgraph.inputs.begin(), subgraph.inputs.end(), [&](ValueId input) {
    const Type& type = subgraph.model.type(input);
    return !constant_dims(type.shape) || (type.elements && !constant_dims(type.elements));
  });
}

std::string reason_for(const Declined& declined) {
  const bool names_op = declined.op.empty() || declined.reason.starts_with(declined.op);
  return names_op ? declined.reason : fmt::format("{} cannot be run: {}", declined.op, declined.reason);
}

void require_modest_results(const KernelCall& call) {
  for (const KernelCall::Output& output : call.outputs) {
    const int64_t count = output.shape ? element_count(*output.shape).value_or(INT64_MAX) : 0;
    if (static_cast<double>(count) > kMaxVerifiedElements) throw Declined("its result is too large to check");
  }
}

class Examination {
 public:
  Examination(Evaluator& evaluator, const Subgraph& before, const Subgraph& after, const Trials& trials)
      : evaluator_(evaluator), before_(before), after_(after), trials_(trials), has_sizes_(has_open_dims(before)) {}

  Verdict run() {
    const size_t count = before_.inputs.empty() ? 1 : trials_.count;
    for (size_t i = 0; i < count && !is_over_; ++i) {
      const Trial& trial = kTrials[i % kTrials.size()];
      if (attempt(i, trial.spread, trial.sizes) || !has_sizes_ || (working_ && attempt(i, trial.spread, *working_)))
        continue;
      for (const Sizes sizes : kOtherSizes) {
        if (!attempt(i, trial.spread, sizes)) continue;
        working_ = sizes;
        break;
      }
    }
    if (trials_.with_empty && has_sizes_) attempt(count, Spread::Typical, {0, 1});
    if (!mismatch_.empty()) return {Verdict::Kind::Different, mismatch_};
    return agreed_ ? Verdict{} : Verdict{Verdict::Kind::Unchecked, obstacle_};
  }

 private:
  /// False if other sizes are worth a try.
  bool attempt(size_t serial, Spread spread, Sizes sizes) {
    if (is_over_) return true;
    Tensors expected;
    try {
      inputs_ = sample_values(
          before_.model, before_.inputs,
          {mix(trials_.seed, serial), spread, sizes.first, sizes.step, trials_.landmarks, trials_.resized});
      expected = results_of(before_);
    } catch (const Declined& declined) {
      note(declined);
      return is_over_;
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      if (fits(expected[i], before_.model.type(before_.outputs[i]))) continue;
      note(Declined("no made-up inputs give the results their recorded types"));
      return false;
    }
    try {
      judge(expected, results_of(after_));
    } catch (const Declined& declined) {
      if (declined.cause == Declined::Cause::Invalid)
        fail("the original runs, but the replacement cannot: " + declined.reason);
      note(declined);
    }
    return !has_sizes_ || std::any_of(expected.begin(), expected.end(), [](const Tensor& t) { return t.count() > 0; });
  }

  std::optional<int64_t> size_of(Dim symbol) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Type& type = before_.model.type(before_.inputs[i]);
      for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
        if ((*type.shape)[axis] == symbol) return inputs_[i].shape()[axis];
      }
      for (size_t at = 0; type.elements && at < type.elements->size(); ++at) {
        if ((*type.elements)[at] == symbol) return inputs_[i].integers()[at];
      }
    }
    return std::nullopt;
  }

  /// A type may say more than the inputs' types imply, as one that the file records does, and rules may rely on it.
  bool fits(const Tensor& tensor, const Type& type) const {
    const auto has_size = [&](Dim dim, int64_t size) {
      return !trials_.resized.empty() ||
             dim.evaluate([this](Dim symbol) { return size_of(symbol); }).value_or(size) == size;
    };
    const Shape& shape = tensor.shape();
    return (type.dtype == DType::Unknown || type.dtype == tensor.dtype()) &&
           (!type.shape || std::equal(type.shape->begin(), type.shape->end(), shape.begin(), shape.end(), has_size));
  }

  Tensors results_of(const Subgraph& side) {
    return evaluator_.evaluate(side.model, side.outputs, side.inputs, inputs_,
                               [this](const Op& op, BoundKernel& bound) {
                                 require_modest_results(bound.call);
                                 leeway_.growth = std::max(leeway_.growth, error_growth(op, bound.call));
                                 return bound.run();
                               });
  }

  void note(const Declined& declined) {
    const bool is_final = declined.cause == Declined::Cause::NoKernel;
    if (obstacle_.empty() || is_final) obstacle_ = reason_for(declined);
    is_over_ |= is_final;
  }

  void judge(const Tensors& expected, const Tensors& actual) {
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto rerun = [&](const Subgraph& side) {
        return [&](const KernelRunner& runner) {
          return evaluator_.evaluate(side.model, {&side.outputs[i], 1}, side.inputs, inputs_, runner)[0];
        };
      };
      const Difference found = beyond_rounding({expected[i], rerun(before_)}, {actual[i], rerun(after_)}, leeway_);
      if (!found.agrees()) return fail(results_text(before_.outputs[i], expected[i], actual[i], found));
    }
    agreed_ = true;
  }

  std::string results_text(ValueId output, const Tensor& expected, const Tensor& actual,
                           const Difference& found) const {
    const std::string name = label(before_.model, output);
    std::string text =
        fmt::format("result{0} before: {1}\nresult{0} after:  {2}", name, preview(expected), preview(actual));
    if (!found.same_type) return text;
    text += "\n" + describe(found, expected, actual);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].shape() != expected.shape()) continue;
      text += fmt::format(", where input{} is {}", label(before_.model, before_.inputs[i]),
                          element_text(inputs_[i], found.worst));
    }
    return text;
  }

  void fail(const std::string& results) {
    for (size_t i = 0; i < inputs_.size(); ++i)
      mismatch_ += fmt::format("input{}: {}\n", label(before_.model, before_.inputs[i]), preview(inputs_[i]));
    mismatch_ += results;
    is_over_ = true;
  }

  Evaluator& evaluator_;
  const Subgraph& before_;
  const Subgraph& after_;
  const Trials& trials_;
  bool has_sizes_;
  /// The last of `kOtherSizes` that the original took.
  std::optional<Sizes> working_;
  Tensors inputs_;
  Leeway leeway_{.slack = trials_.slack};
  bool agreed_ = false;
  bool is_over_ = false;
  std::string obstacle_;
  std::string mismatch_;
};

}  // namespace

Subgraph whole(const Model& model) {
  Subgraph subgraph{model, {}, model.inputs(model[Model::kMain].sink)};
  for (const Port& port : model[Model::kMain].inputs) subgraph.inputs.push_back(port.value);
  return subgraph;
}

Verdict check_equivalence(Evaluator& evaluator, const Subgraph& before, const Subgraph& after, const Trials& trials) {
  return Examination(evaluator, before, after, trials).run();
}

}  // namespace opgraft::rt
