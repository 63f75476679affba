#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "opgraft/model.hpp"

namespace opgraft {

struct CompareOptions {
  /// An `.npz` file with arrays named after inputs. Inputs that it lacks keep their defaults or are made up.
  std::string inputs;
  uint64_t seed = 0;
  /// For floats, relative and absolute alike. Without it, each element type has its own.
  std::optional<double> tolerance;
};

struct Comparison {
  struct Input {
    std::string name;
    /// `f32[2, 8]`.
    std::string type;
  };
  struct Output {
    std::string name;
    std::string type;
    /// The largest absolute difference; infinite if the types differ or only one side is finite somewhere.
    double largest = 0;
    /// How the two differ beyond the tolerance, or "".
    std::string mismatch;
  };

  std::vector<Input> inputs;
  std::vector<Output> outputs;

  bool agrees() const;
};

/// Runs both models on the same inputs with the reference kernels. Inputs and outputs are paired by name, or by
/// position where the names differ. Throws `Error` if they cannot be paired or an op cannot be evaluated.
Comparison compare(const Model& first, const Model& second, const CompareOptions& options = {});

/// An infinite difference is `null`.
std::string to_json(const Comparison& comparison);
std::string to_text(const Comparison& comparison);

}  // namespace opgraft
