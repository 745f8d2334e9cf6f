#include "harness/torch/backends/cuda/nccl_log.h"

#include <set>

#include "reports/base/text.h"

namespace assay {

std::string nccl_transports(std::string_view log) {
  constexpr std::string_view kVia = " via ";
  std::set<std::string> transports;
  for (const auto& line : split(log, '\n')) {
    const auto has = [&](std::string_view words) { return line.find(words) != std::string::npos; };
    // Its buffers are made when a collective first picks it. Other lines only say that it exists.
    if (has("NVLS comm ") || has("Connected NVLS")) transports.insert("NVLS");
    if (has("Proceeding without NVLS")) transports.erase("NVLS");
    // Channel 00/0 : 0[0] -> 1[1] [send] via NET/IB/0/GDRDMA
    if (!has(kVia) || !(has(" -> ") || has("via COLLNET/"))) continue;
    auto parts = split(trimmed(line.substr(line.find(kVia) + kVia.size())), '/');
    // A network's name may have a space. What follows one in the last part is a remark.
    parts.back() = split(parts.back(), ' ').front();
    std::erase_if(parts, [](const std::string& part) {
      return parse_int(part.substr(0, part.find_first_of("(["))).has_value();
    });
    transports.insert(joined({parts.begin(), parts.end()}, "/"));
  }
  return joined({transports.begin(), transports.end()}, ", ");
}

}  // namespace assay
