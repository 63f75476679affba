// What a report's text, JSON and page all say.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "opgraft/apply.hpp"
#include "runtime/support/file.hpp"

namespace opgraft {

/// Without Constant nodes, which are weights by another spelling.
size_t count_nodes(const std::map<std::string, size_t>& ops);

struct OpChange {
  std::string op;
  size_t before = 0;
  size_t after = 0;
};

/// Every op that the model had or has, by name.
std::vector<OpChange> op_changes(const Report& report);

std::string describe(const Report::Blocked& blocked);

/// Null for no path. A run opens it first and commits it last, so that a failure leaves neither page nor model.
std::unique_ptr<OutputFile> open_page(const std::string& path);

}  // namespace opgraft
