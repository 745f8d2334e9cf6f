#include "harness/supervisor/session/progress.h"

#include <fmt/format.h>

#include "reports/base/text.h"
#include "reports/formats/run_document.h"

namespace assay {
namespace {
constexpr Seconds kPlainInterval{10};
constexpr size_t kLineWidth = 72;
}  // namespace

void Progress::announce(const std::string& line) const { print(printable(line) + "\n"); }

void Progress::update(const std::vector<CaseResult>& results, size_t later,
                      const std::string& status) {
  if (quiet_) return;
  announced_.resize(results.size());
  size_t done = 0;
  size_t failed = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    done += results[i].status == Status::kNotRun ? 0 : 1;
    if (!is_failure(results[i].status)) continue;
    ++failed;
    if (!announced_[i]) announce(result_heading(results[i]));
    announced_[i] = true;
  }
  const auto now = Clock::now();
  if (!live_ && now - last_line_ < kPlainInterval) return;
  last_line_ = now;
  const auto count = fmt::format("{}/{} cases, {} failed, {:.0f} s", done, results.size() + later,
                                 failed, Seconds(now - start_).count());
  print(one_line(status.empty() ? count : status, kLineWidth) + (live_ ? "" : "\n"));
}

void Progress::print(const std::string& text) const {
  if (quiet_) return;
  // Blanks rather than an escape sequence, so that NO_COLOR output has none at all.
  if (live_) std::fputs(fmt::format("\r{:{}}\r", "", kLineWidth).c_str(), stdout);
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace assay
