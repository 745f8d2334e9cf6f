add_library(assay_reports STATIC
  files.cpp html.cpp junit.cpp merge.cpp report.cpp report_folder.cpp report_json.cpp terminal.cpp
  text.cpp verdict.cpp)
target_link_libraries(assay_reports
  PUBLIC assay_reports_headers fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE pugixml::pugixml)
