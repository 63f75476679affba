#include "cli/watch.hpp"

#include <fmt/core.h>

#include "cli/progress_bar.hpp"

namespace opgraft::cli {

void print_trace(ApplyOptions& options, std::FILE* stream) {
  // The lines are progress enough.
  end_progress();
  options.trace = [stream](const std::string& line) { std::fputs((line + '\n').c_str(), stream); };
}

void drive_progress_bar(ApplyOptions& options) {
  if (!is_showing_progress()) return;
  options.progress = [](const Progress& progress) {
    if (progress.stage == Progress::Stage::Rewriting) {
      show_progress(fmt::format("rewriting: {} so far", progress.rewrites), progress.done, progress.total);
    } else {
      show_progress(progress.stage == Progress::Stage::Loading ? "loading" : "saving");
    }
  };
}

}  // namespace opgraft::cli
