#pragma once

#include <cstdio>

#include "opgraft/apply.hpp"

/// What `apply` shows while it runs.
namespace opgraft::cli {

void print_trace(ApplyOptions& options, std::FILE* stream);

/// Does nothing unless there is a bar to drive.
void drive_progress_bar(ApplyOptions& options);

}  // namespace opgraft::cli
