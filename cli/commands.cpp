#include "cli/commands.hpp"

namespace opgraft::cli {

// Each is defined in the file of its name.
Command apply_command();
Command show_command();
Command compare_command();
Command find_command();
Command draft_command();
Command explain_command();
Command test_command();
Command check_command();
Command fmt_command();
Command list_command();
Command lsp_command();

std::vector<Command> all_commands() {
  return {apply_command(), show_command(),  compare_command(), find_command(), draft_command(), explain_command(),
          test_command(),  check_command(), fmt_command(),     list_command(), lsp_command()};
}

}  // namespace opgraft::cli
