#include "cli/command.hpp"
#include "cli/lsp/server.hpp"
#include "cli/progress_bar.hpp"

namespace opgraft::cli {

Command lsp_command() {
  return {"lsp", "Serve an editor over standard input and output", "opgraft lsp", {}, [] {
            end_progress();
            return lsp::serve(stdin, stdout) ? kSuccess : kFailure;
          }};
}

}  // namespace opgraft::cli
