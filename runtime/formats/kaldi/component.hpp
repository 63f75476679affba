#pragma once

#include <string>
#include <vector>

#include "runtime/formats/kaldi/scanner.hpp"
#include "runtime/graph/attribute.hpp"

namespace opgraft::rt::kaldi {

/// What inference needs of a component. Several nodes may share one.
struct Component {
  struct Weight {
    std::string name;
    Tensor tensor;
  };

  std::string name;
  /// `AffineComponent`.
  std::string type;
  /// The op's inputs after the first.
  std::vector<Weight> weights;
  Attributes attributes;
  /// 0 if it reads no input.
  int64_t input_width = 0;
  int64_t output_width = 0;
};

/// Reads from `<ComponentName>` to the closing token, passing over what only training uses.
Component read_component(Scanner& scanner);

}  // namespace opgraft::rt::kaldi
