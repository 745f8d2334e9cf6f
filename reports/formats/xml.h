// The only way in which text enters junit.xml and the markup of a page.
#pragma once

#include <pugixml.hpp>

#include <string_view>

#include "reports/base/text.h"

namespace assay::xml {

inline void set(pugi::xml_node node, const char* attribute, std::string_view value) {
  node.append_attribute(attribute).set_value(printable(value).c_str());
}

inline pugi::xml_node add(pugi::xml_node parent, const char* tag, std::string_view text) {
  auto node = parent.append_child(tag);
  node.text().set(printable(text).c_str());
  return node;
}

}  // namespace assay::xml
