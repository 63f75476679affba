#pragma once

#include <memory>
#include <vector>

#include "lang/ast.hpp"

namespace opgraft::lang {

/// The deepest that a syntax tree may be, chains of operators included, so that later stages may recurse on it.
constexpr int kMaxSyntaxDepth = 200;

/// After a syntax error it adds a diagnostic, leaves that item out and goes on at the next one.
std::unique_ptr<File> parse(Source source, std::vector<Diagnostic>& diagnostics);

}  // namespace opgraft::lang
