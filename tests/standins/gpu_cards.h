// The cards that the stand-ins for HIP and Level Zero show: STANDIN_CARDS has a digit for each.
#pragma once

#include <sys/stat.h>

#include <cstdlib>
#include <string>

namespace standin {

/// The file STANDIN_PROBED, if it is named, is made by the first process that asks. Later ones have
/// lost the first card.
inline const std::string& cards() {
  static const std::string kShown = [] {
    const char* digits = std::getenv("STANDIN_CARDS");
    const char* probed = std::getenv("STANDIN_PROBED");
    const std::string all = digits == nullptr ? "" : digits;
    return probed != nullptr && mknod(probed, S_IFREG, 0) != 0 ? all.substr(1) : all;
  }();
  return kShown;
}

}  // namespace standin
