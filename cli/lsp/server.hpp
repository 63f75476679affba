#pragma once

#include <cstdio>

namespace opgraft::lsp {

/// Answers an editor until it says `exit` or hangs up. True if it asked to shut down first.
bool serve(std::FILE* input, std::FILE* output);

}  // namespace opgraft::lsp
