#include "harness/worker/api/registry.h"

#include <algorithm>

namespace assay {
namespace {

std::vector<Family>& registry() {
  static std::vector<Family> all;
  return all;
}

}  // namespace

const std::vector<Family>& families() { return registry(); }

void register_family(Family family) {
  auto& all = registry();
  const auto place = std::ranges::upper_bound(
      all, suite_of(family.name), {}, [](const Family& other) { return suite_of(other.name); });
  all.insert(place, std::move(family));
}

std::function<void(const WorkloadFile&)>& workload_loader() {
  static std::function<void(const WorkloadFile&)> loader;
  return loader;
}

std::string& built_in_priorities() {
  static std::string text;
  return text;
}

std::string& built_in_defects() {
  static std::string text = "[]";
  return text;
}

}  // namespace assay
