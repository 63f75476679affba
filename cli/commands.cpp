#include "cli/commands.hpp"

namespace opgraft::cli {

// Each is defined in the file of its name.
Command apply_command();
Command test_command();
Command explain_command();
Command find_command();
Command check_command();
Command list_command();

std::vector<Command> all_commands() {
  return {
      apply_command(), test_command(), explain_command(), find_command(), check_command(), list_command(),
  };
}

}  // namespace opgraft::cli
