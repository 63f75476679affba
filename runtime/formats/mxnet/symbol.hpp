#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/attribute.hpp"

namespace opgraft::rt::mxnet {

/// The most outputs that a node may have.
constexpr uint32_t kMaxOutputs = 1 << 16;

/// The graph of a `-symbol.json` file. Each node reads only earlier ones.
struct Symbol {
  struct Entry {
    uint32_t node = 0;
    uint32_t output = 0;
  };
  struct Node {
    std::string op;
    std::string name;
    /// Parsed from the Python literals that the file holds. One that is `None` is left out.
    Attributes attributes;
    std::vector<Entry> inputs;

    /// An input or a weight.
    bool is_variable() const { return op == "null"; }
  };

  std::vector<Node> nodes;
  std::vector<Entry> heads;
};

Symbol read_symbol(const std::string& path);

/// The rank that each node's readers demand of it, where they do. The file records no shape for its inputs.
std::vector<std::optional<size_t>> demanded_ranks(const Symbol& symbol);

}  // namespace opgraft::rt::mxnet
