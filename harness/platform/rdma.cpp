#include "harness/platform/rdma.h"

#include <algorithm>
#include <cstdlib>

#include "harness/platform/sysfs.h"
#include "reports/base/text.h"

namespace assay {

std::vector<RdmaPort> rdma_ports(const std::filesystem::path& root) {
  // `4: ACTIVE`
  const auto word_in = [](const std::filesystem::path& file) {
    return std::string(trimmed(split(read_attribute(file), ':').back()));
  };
  std::vector<RdmaPort> ports;
  std::error_code absent;
  for (const auto& adapter :
       std::filesystem::directory_iterator(root / "sys/class/infiniband", absent)) {
    for (const auto& entry :
         std::filesystem::directory_iterator(adapter.path() / "ports", absent)) {
      const auto& port = entry.path();
      ports.push_back(
          {(adapter.path().filename() / port.filename()).string(),
           read_attribute(adapter.path() / "board_id") + " " + read_attribute(port / "link_layer"),
           word_in(port / "state"), word_in(port / "phys_state"),
           std::strtod(read_attribute(port / "rate").c_str(), nullptr)});
    }
  }
  std::ranges::sort(ports, {}, &RdmaPort::name);
  return ports;
}

}  // namespace assay
