#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// The most elements in one made-up input.
constexpr int64_t kMaxSampleElements = int64_t{1} << 28U;

/// How to make up inputs. The same recipe gives the same tensors on every machine.
struct Sampling {
  enum class Spread : uint8_t {
    Typical,   ///< What a model expects: floats of about unit size, and integers that are 0 or 1, as masks are.
    Positive,  ///< The same without negative floats, for roots, logarithms and variances.
    Small,     ///< Floats of about 0.001, next to which an epsilon counts. Those of 16 bits or fewer are 0.05.
    Tiny,      ///< Floats of about 1e-7, which show what is added to them. Those of 16 bits or fewer are 0.05.
    Wide,      ///< Floats from 0.01 to 10 in size, and small integers and indices, all of both signs.
    Boundary,  ///< Where functions bend or tie: 0, halves, 1, 3, 6, repeats, and the limits of narrow integer types.
  };

  using Sizes = std::vector<std::pair<Dim, int64_t>>;

  uint64_t seed = 0;
  Spread spread = Spread::Typical;
  /// The first symbol in the inputs' dims gets this size, and each further one `size_step` more, up to three times.
  int64_t size = 2;
  int64_t size_step = 1;
  /// Further numbers for `Boundary`, each used in the types that hold it.
  std::vector<double> landmarks;
  /// Fixed dims of these sizes get those instead.
  std::map<int64_t, int64_t> resized;
  /// These symbols have these sizes.
  Sizes fixed;
};

/// A tensor for each of `values`, of its inferred type. A symbol has one size throughout, and a value whose type
/// carries its elements gets those. Integers that a node reads as indices, lengths or divisors are valid as such.
/// `given` is empty, or holds for each value a tensor to use or a false one; their shapes fix the symbols in them.
/// An unknown element type is f32, and an unknown rank 2. Throws `Declined` for a value that is no tensor of real
/// numbers, or whose dims come out negative.
std::vector<Tensor> sample_values(const Model& model, std::span<const ValueId> values, const Sampling& sampling,
                                  std::span<const Tensor> given = {});

}  // namespace opgraft::rt
