#include "cli/command.hpp"
#include "cli/lsp/server.hpp"

namespace opgraft::cli {

Command lsp_command() {
  return {"lsp", "Serve an editor over standard input and output", "opgraft lsp", {}, [] {
            return lsp::serve(stdin, stdout) ? kSuccess : kFailure;
          }};
}

}  // namespace opgraft::cli
