#include "reports/base/host_list.h"

#include <fmt/format.h>

#include <algorithm>

#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/text.h"

namespace assay {
namespace {

constexpr size_t kMostHosts = 100'000;
constexpr size_t kLongestHost = 255;

[[noreturn]] void refuse_list(std::string_view part, std::string_view why) {
  throw BadInput(fmt::format("the host list \"{}\" {}", one_line(part, 80), why));
}

/// `08-10,12`. The first number of a range sets the width.
std::vector<std::string> expand_numbers(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const auto& range : split(ranges, ',')) {
    const auto ends = split(trimmed(range), '-');
    const auto is_number = [](const std::string& end) {
      return !end.empty() && end.size() < 10 &&
             end.find_first_not_of("0123456789") == std::string::npos;
    };
    if (ends.size() > 2 || !std::ranges::all_of(ends, is_number) ||
        std::stoi(ends.front()) > std::stoi(ends.back()))
      refuse_list(ranges, "has a range that is not LOW-HIGH");
    for (int n = std::stoi(ends.front()), last = std::stoi(ends.back()); n <= last; ++n) {
      if (numbers.size() == kMostHosts) refuse_list(ranges, "is too long");
      numbers.push_back(fmt::format("{:0{}}", n, ends.front().size()));
    }
  }
  return numbers;
}

std::vector<std::string> expand_name(std::string_view name, bool is_glob) {
  std::vector<std::string> hosts = {""};
  for (auto rest = name; !rest.empty();) {
    const bool is_range = rest.front() == '[';
    const size_t end = rest.find(is_range ? ']' : '[');
    const auto piece = rest.substr(is_range ? 1 : 0, end - (is_range ? 1 : 0));
    if ((is_range && end == std::string_view::npos) || piece.find(']') != std::string_view::npos)
      refuse_list(name, "has an unmatched bracket");
    const bool is_class = is_range && is_glob &&
                          piece.find_first_not_of("0123456789,- \t\r\n") != std::string_view::npos;
    const auto endings = is_range && !is_class
                             ? expand_numbers(piece)
                             : std::vector{std::string(is_class ? rest.substr(0, end + 1) : piece)};
    if (hosts.size() * endings.size() > kMostHosts ||
        hosts.back().size() + endings.back().size() > kLongestHost)
      refuse_list(name, "is too long");
    std::vector<std::string> longer;
    for (const auto& start : hosts) {
      for (const auto& ending : endings) longer.push_back(start + ending);
    }
    hosts = std::move(longer);
    rest.remove_prefix(std::min(rest.size(), is_range ? end + 1 : end));
  }
  return hosts;
}

std::vector<std::string> expand_list(std::string_view list, bool is_glob) {
  std::vector<std::string> hosts;
  bool in_brackets = false;
  for (size_t start = 0, i = 0; i <= list.size(); ++i) {
    if (i < list.size()) {
      in_brackets = list[i] == '[' || (in_brackets && list[i] != ']');
      if (in_brackets || std::string_view(", \t\r\n").find(list[i]) == std::string_view::npos)
        continue;
    }
    if (i > start)
      std::ranges::move(expand_name(list.substr(start, i - start), is_glob),
                        std::back_inserter(hosts));
    if (hosts.size() > kMostHosts) refuse_list(list, "is too long");
    start = i + 1;
  }
  return hosts;
}

/// `n1` of `user@n1` and of `n1:8`. An IPv6 address has more colons.
std::string without_user_and_slots(std::string host) {
  host.erase(0, host.find('@') + 1);
  const auto parts = split(host, ':');
  return parts.size() == 2 && parse_int(parts.back()) ? parts.front() : host;
}

/// The names in a line of an MPI host file, such as `n1 slots=8`, `n1:8:ifhn=n1-ib` or `n1 8`.
std::string hosts_in_line(std::string_view whole) {
  std::string hosts(trimmed(whole.substr(0, whole.find('#'))));
  for (size_t equals = hosts.rfind('='); equals != std::string::npos; equals = hosts.rfind('=')) {
    const size_t start = trimmed(hosts.substr(0, equals)).find_last_of(" \t:");
    if (start == std::string::npos) refuse_list(whole, "does not begin with a host");
    const size_t end = hosts.find_first_of(" \t,", hosts.find_first_not_of(" \t", equals + 1));
    // A value may be a list of numbers.
    const size_t next = hosts.find_first_not_of("0123456789,-", end);
    const bool goes_on = next != std::string::npos && hosts[next] != ' ' && hosts[next] != '\t';
    hosts.erase(start, (goes_on ? end : next) - start);
  }
  const auto line = trimmed(hosts);
  const size_t space = line.find_first_of(" \t");
  const bool ends_in_slots = space != std::string_view::npos && !parse_int(line.substr(0, space)) &&
                             parse_int(trimmed(line.substr(space)));
  return std::string(ends_in_slots ? line.substr(0, space) : line);
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list) {
  return expand_list(list, /*is_glob=*/false);
}

std::vector<std::string> expand_host_patterns(std::string_view list) {
  return expand_list(list, /*is_glob=*/true);
}

std::string short_host_name(std::string_view host) {
  const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
  return lowercase(is_address ? host : host.substr(0, host.find('.')));
}

std::vector<std::string> read_expected_hosts(const std::string& list_or_file) {
  constexpr size_t kLargestList = size_t{8} << 20U;
  std::error_code absent;
  const bool is_file = list_or_file.find('/') != std::string::npos ||
                       list_or_file.ends_with(".txt") ||
                       std::filesystem::is_regular_file(list_or_file, absent);
  auto text = is_file ? read_config_file(list_or_file, kLargestList) : list_or_file;
  std::ranges::replace(text, '\r', '\n');
  std::string list;
  for (const auto& line : split(text, '\n')) list += hosts_in_line(line) + '\n';
  auto hosts = expand_host_list(list);
  std::ranges::transform(hosts, hosts.begin(), without_user_and_slots);
  if (hosts.empty()) throw BadInput("--hosts names no host");
  return hosts;
}

}  // namespace assay
