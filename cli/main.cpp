#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <ranges>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "opgraft/model.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::cli {
namespace {

void add_option(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) {
    app.add_flag(option.names, **flag, option.help);
    return;
  }
  CLI::Option* added = nullptr;
  if (int* const* number = std::get_if<int*>(&option.target)) {
    added = app.add_option(option.names, **number, option.help);
  } else if (std::optional<int>* const* maybe = std::get_if<std::optional<int>*>(&option.target)) {
    added = app.add_option(option.names, **maybe, option.help);
  } else if (std::string* const* text = std::get_if<std::string*>(&option.target)) {
    added = app.add_option(option.names, **text, option.help);
  } else {
    added = app.add_option(option.names, *std::get<std::vector<std::string>*>(option.target), option.help);
    added->allow_extra_args(!option.names.starts_with('-'));
  }
  added->type_name(option.value)->required(option.required);
}

/// For the first argument that is no command or option, with the nearest that is.
[[noreturn]] void reject_extra(const CLI::App& app, const std::vector<Command>& commands) {
  const std::string extra = app.remaining(true).front();
  std::vector<std::string_view> names;
  for (const Command& command : commands) {
    if (app.get_subcommands().empty()) names.emplace_back(command.name);
    if (!app.got_subcommand(command.name)) continue;
    for (const std::string_view each : command.options | std::views::transform(&Option::names)) {
      if (each.starts_with('-')) names.push_back(each.substr(each.find("--")));
    }
  }
  std::string near = did_you_mean(extra, names);
  if (!app.get_subcommands().empty() && !extra.starts_with('-')) {
    near = extra.ends_with(".rules") || extra.starts_with("std/") ? "give `-r` before each rules file"
           : app.got_subcommand("apply")                          ? "give `-o` before the output"
                                                                  : "";
  }
  throw UsageError("", "unexpected argument '" + extra + "'", near.empty() ? "`--help` lists what there is" : near);
}

int run(int count, char** arguments) {
  CLI::App app("Rewrites neural-network graphs by rules.", "opgraft");
  app.set_version_flag("--version", "opgraft " OPGRAFT_VERSION);
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = all_commands();
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    parser.footer("Example:\n  " + command.example);
    for (const Option& option : command.options) add_option(parser, option);
  }
  try {
    app.parse(count, arguments);
  } catch (const CLI::ExtrasError&) {
    reject_extra(app, commands);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kWrongCall;
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    start_progress(command.name);
    return command.run();
  }
  std::fputs(app.help().c_str(), stderr);
  return kWrongCall;
}

}  // namespace
}  // namespace opgraft::cli

int main(int count, char** arguments) {
  namespace cli = opgraft::cli;
  try {
    const int status = cli::run(count, arguments);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw opgraft::Error("standard output", std::strerror(errno));
    return status;
  } catch (const opgraft::UsageError& error) {
    cli::print(error.diagnostics());
    return cli::kWrongCall;
  } catch (const opgraft::Error& error) {
    cli::print(error.diagnostics());
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    cli::end_progress();
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return cli::kFailure;
}
