#pragma once

#include <functional>

#include "runtime/eval/evaluate.hpp"
#include "runtime/tensor/difference.hpp"

namespace opgraft::rt {

/// One result of one side, and the means to compute it again from the same inputs.
struct Outcome {
  Tensor tensor;
  std::function<Tensor(const KernelRunner&)> rerun;
};

/// What is known to make results less exact than their last bit.
struct Leeway {
  /// How far off, relatively, a constant of the original is.
  double slack = 0;
  /// The largest `error_growth` of either side's kernels.
  double growth = 1;
};

/// How many times the error of one rounding a kernel's result may have, for the long sums that it adds up.
double error_growth(const Op& op, const KernelCall& call);

/// How two results differ beyond what rounding explains. No fixed tolerance can tell: one that lets `Exp(x) - 1` pass
/// near 0 also lets a wrong fifth digit pass elsewhere. So they must agree closely, and where they do not, both sides
/// run again with each kernel's operands moved in their last bit. What that does to an element, rounding may do too.
Difference beyond_rounding(const Outcome& before, const Outcome& after, Leeway leeway);

}  // namespace opgraft::rt
