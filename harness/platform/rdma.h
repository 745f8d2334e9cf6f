// The host's RDMA ports, as the kernel shows them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace assay {

struct RdmaPort {
  std::string name;      ///< `mlx5_0/1`
  std::string kind;      ///< The board and the link layer. Ports of one kind should be alike.
  std::string state;     ///< `ACTIVE`, `DOWN`, `INIT` and so on.
  std::string physical;  ///< `LinkUp`, `Polling`, `Disabled` and so on.
  double gigabits = 0;
};

/// Sorted by name.
std::vector<RdmaPort> rdma_ports(const std::filesystem::path& root);

}  // namespace assay
