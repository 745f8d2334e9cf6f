// `assay completion`: a script for bash, and for zsh after `bashcompinit`.
#include <fmt/ranges.h>

#include "harness/supervisor/commands/commands.h"

namespace assay {
namespace {

std::string completion_script(const CLI::App& app) {
  std::string commands;
  std::string options;
  for (const auto* command : app.get_subcommands({})) {
    commands += command->get_name() + " ";
    options += fmt::format("      {}) words='{}' ;;\n", command->get_name(),
                           fmt::join(option_names(*command), " "));
  }
  return fmt::format(R"(# shellcheck shell=bash
_assay() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case ${{COMP_WORDS[COMP_CWORD - 1]}} in
    --backend) words='auto cpu cuda hpu rocm sim sim_hpu' ;;
    --format) words='{}' ;;
    --launcher) words='auto none' ;;
    --level) words='{}' ;;
  esac
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _assay assay
)",
                     fmt::join(names_of<OutputFormat>(), " "), fmt::join(names_of<Level>(), " "),
                     commands, options);
}

}  // namespace

Action declare_completion(CLI::App& app, const Environment& /*environment*/) {
  return [&app] {
    print(completion_script(*app.get_parent()));
    return kExitPass;
  };
}

}  // namespace assay
