// The options that several commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <charconv>

#include "harness/supervisor/commands/output.h"
#include "harness/supervisor/session/options.h"
#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay {

constexpr double kShortestTimeout = 1e-3;
constexpr double kLongestTimeout = 1e6;

/// CLI11's own conversions take `-1` as an unsigned number, `010` as octal and `nan` as in range.
template <class Number>
Number parse_number(const std::string& option, const std::string& text, Number least, Number most) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= least && value <= most) return value;
  throw BadInput(fmt::format("{} must be a {}number from {} to {}, not \"{}\"", option,
                             std::is_integral_v<Number> ? "whole " : "", least, most, text));
}

template <class Number, class Destination>
void add_number(CLI::App& app, const std::string& name, Destination& destination, Number least,
                Number most, const std::string& help, const char* type = "SECONDS") {
  app.add_option_function<std::string>(
         name,
         [=, &destination](const std::string& text) {
           destination = parse_number(name, text, least, most);
         },
         help)
      ->type_name(std::is_integral_v<Number> ? "N" : type);
}

template <NamedEnum E>
CLI::Option* add_choice(CLI::App& app, const std::string& what, E& choice,
                        const std::string& help) {
  const auto store = [what, &choice](const std::string& text) {
    const auto named = from_name<E>(lowercase(text));
    if (!named) throw BadInput(unknown_name(what, text, names_of<E>()));
    choice = *named;
  };
  return app.add_option_function<std::string>("--" + what, store, help)->type_name("NAME");
}

CLI::Option* add_path(CLI::App& app, const std::string& name, std::filesystem::path& path,
                      const std::string& type, const std::string& help);
CLI::Option* add_paths(CLI::App& app, const std::string& name,
                       std::vector<std::filesystem::path>& paths, const std::string& type,
                       const std::string& help);
CLI::Option* add_json(CLI::App& app, OutputFormat& format);
void add_format(CLI::App& app, OutputFormat& format);
void add_baseline(CLI::App& app, std::filesystem::path& file);
/// --format and --out, for a command that judges saved reports.
void add_output(CLI::App& app, Output& output, bool can_drain);

CLI::Option* add_workload(CLI::App& app, RunOptions& options);
void add_seed(CLI::App& app, RunOptions& options);
/// --threads and --timeout.
void add_rank_options(CLI::App& app, RunOptions& options);

// Each of these has the options of the one before it too.
void add_hardware_options(CLI::App& app, RunOptions& options);
void add_selection_options(CLI::App& app, RunOptions& options);
void add_running_options(CLI::App& app, RunOptions& options);

/// `--seed` and so on.
std::vector<std::string> option_names(const CLI::App& app);

}  // namespace assay
