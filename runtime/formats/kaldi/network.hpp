#pragma once

#include <string>
#include <vector>

#include "runtime/formats/kaldi/component.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft::rt::kaldi {

/// The deepest that descriptors may nest.
constexpr int kMaxDescriptorNesting = 200;
/// The most columns in a value.
constexpr int64_t kMaxWidth = 1 << 24;

/// One of the lines that describe the nodes: `component-node name=a component=a input=Offset(input, -1)`.
struct ConfigLine {
  std::string text;
  Scanner::Position position;
};

/// Adds the nodes to the model's main graph. `scanner` only reports the errors.
void build_network(Model& model, const std::vector<ConfigLine>& lines, const std::vector<Component>& components,
                   const Scanner& scanner);

}  // namespace opgraft::rt::kaldi
