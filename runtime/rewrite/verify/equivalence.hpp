#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/eval/evaluate.hpp"

namespace opgraft::rt {

/// A rewrite is not run if, once shrunk, it has an input, a result or a weight with more elements than this.
constexpr double kMaxVerifiedElements = 0x1p27;

/// The part of a model that lies between some values and others.
struct Subgraph {
  const Model& model;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

/// From all its inputs, those with defaults too, to its outputs.
Subgraph whole(const Model& model);

/// How two computations are put to the test.
struct Trials {
  uint64_t seed = 0;
  /// Each has inputs of another kind, and the kinds that find the most come first.
  size_t count = 1;
  /// Also gives symbolic dims the size 0.
  bool with_empty = false;
  /// As `Match::slack`.
  double slack = 0;
  /// As in `Sampling`.
  std::vector<double> landmarks;
  std::map<int64_t, int64_t> resized;
};

/// The kinds of input that trials take in turn.
constexpr size_t kKindsOfTrial = 7;

struct Verdict {
  enum class Kind : uint8_t { Same, Different, Unchecked };

  Kind kind = Kind::Same;
  /// Lines that show the inputs and both results; or, in a few words that name no node, why there was no trial.
  std::string text;
};

/// Runs both on the same made-up inputs, which suit `before`. Inputs and outputs correspond by position.
/// Results are the same if rounding can explain their difference. Inputs that `before` cannot take prove nothing.
Verdict check_equivalence(Evaluator& evaluator, const Subgraph& before, const Subgraph& after, const Trials& trials);

}  // namespace opgraft::rt
