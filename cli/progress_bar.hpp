#pragma once

#include <cstddef>
#include <string>

/// A line on standard error that shows a long run at work. There is one terminal, so there is one bar.
namespace opgraft::cli {

/// The bar appears after a second, if standard error is a terminal.
void start_progress(std::string label);
/// With a total of 0 the bar moves to and fro.
void show_progress(std::string label, size_t done = 0, size_t total = 0);
/// Wipes the bar for good. Whatever prints, or waits for a person, calls this first.
void end_progress();
bool is_showing_progress();

}  // namespace opgraft::cli
