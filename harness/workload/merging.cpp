#include "harness/workload/merging.h"

#include <algorithm>
#include <fstream>
#include <tuple>

#include "harness/workload/journal.h"
#include "harness/workload/portable.h"
#include "harness/workload/unseen.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/json_reader.h"

namespace assay::workload {
namespace {

struct JournalOfProcess {
  int pid = 0;
  journal::Progress progress;
  std::map<int, journal::Entry> entries;
};

JournalOfProcess read_journal(std::filesystem::path file) {
  JournalOfProcess own{std::stoi(file.stem())};
  if (const auto text = read_file(file.replace_extension(journal::kProgress)))
    own.progress = json::decode<journal::Progress>(json::parse(*text));
  std::ifstream lines(file.replace_extension(journal::kEntries));
  // A line that has no end was being written when the process died.
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    auto entry = json::decode<journal::Entry>(json::parse(line));
    auto& known = own.entries.try_emplace(entry.number, entry).first->second;
    known.threw = entry.threw;
    known.results = entry.results;
  }
  return own;
}

std::vector<JournalOfProcess> read_journals(const std::filesystem::path& folder) {
  std::map<std::string, std::filesystem::path> files;
  for (const std::string extension : {journal::kEntries, journal::kProgress}) {
    for (const auto& file : matching(folder, "*" + extension)) files[file.stem()] = file;
  }
  auto all = transformed(files, [](const auto& named) { return read_journal(named.second); });
  const auto took_no_step = [](const JournalOfProcess& own) { return own.progress.steps == 0; };
  if (!std::ranges::all_of(all, took_no_step)) std::erase_if(all, took_no_step);
  std::ranges::sort(all, {}, [](const JournalOfProcess& own) {
    return std::tuple(own.entries.empty(), own.progress.rank, own.pid);
  });
  return all;
}

class JournalMerger {
 public:
  explicit JournalMerger(RecordedJob& job) : job_(job) {}

  /// The first one gives the step.
  void add(const JournalOfProcess& own) {
    const auto& progress = own.progress;
    std::map<int, int> places;
    std::map<int, std::pair<int64_t, double>> totals;
    auto lacking = progress.unseen;
    for (const auto& [number, entry] : own.entries) {
      const auto index = static_cast<size_t>(number);
      const int64_t count = index < progress.counts.size() ? progress.counts[index] : 0;
      if (!entry.call || (entry.threw.value_or(false) && count == 0)) continue;
      const auto place = place_of(entry, std::max<int64_t>(count, 1), lacking);
      if (!place) continue;
      places[number] = *place;
      totals[*place].first += count;
      totals[*place].second += count == 0 ? 0 : progress.seconds[index];
    }
    for (const auto& [place, total] : totals) {
      auto& call = job_.calls[static_cast<size_t>(place)];
      call.count = std::max(call.count, total.first);
      if (call.seconds == 0 && total.first > 0)
        call.seconds = std::round(1e7 * total.second / static_cast<double>(total.first)) / 1e7;
    }
    for (const auto& [kind, count] : lacking)
      job_.unseen[kind] = std::max(job_.unseen[kind], count);
    if (std::exchange(has_step_, true)) return;
    for (const int number : progress.step) {
      if (places.contains(number)) job_.step.push_back(places[number]);
    }
    job_.threads = progress.threads;
    job_.steps = progress.steps;
    job_.step_seconds = progress.step_seconds;
  }

 private:
  std::optional<int> place_of(const journal::Entry& entry, int64_t count, Unseen& lacking) {
    const auto leave_out = [&](const char* kind) {
      lacking[kind] += count;
      return std::nullopt;
    };
    if (entry.device != job_.device) return leave_out(unseen::kOnHost);
    if (entry.threw && !entry.results) return leave_out(unseen::kUnsupported);
    auto call = entry.call.value_or(Call());
    call.results = entry.results.value_or(std::vector<Result>());
    call = portable(std::move(call));
    try {
      validate(call);
    } catch (const BadInput&) {
      return leave_out(unseen::kUnsupported);
    }
    const auto id = id_of(call);
    if (places_.contains(id)) return places_[id];
    if (job_.calls.size() == kMostCalls) return leave_out(unseen::kOverLimit);
    keep_values_that_fit(call, lacking);
    job_.calls.push_back(std::move(call));
    return places_[id] = static_cast<int>(job_.calls.size()) - 1;
  }

  /// Each process has kept up to the limit.
  void keep_values_that_fit(Call& call, Unseen& lacking) {
    const int64_t bytes = call.kept_bytes();
    if (kept_ + bytes <= kMostKeptBytes) {
      kept_ += bytes;
      return;
    }
    ++lacking[unseen::kValuesOverLimit];
    for (auto* tensor : call.tensors()) tensor->bytes.reset();
  }

  RecordedJob& job_;
  std::map<std::string, int> places_;
  bool has_step_ = false;
  int64_t kept_ = 0;
};

}  // namespace

Merged merge_journals(const std::filesystem::path& folder) {
  const auto journals = read_journals(folder);
  Merged merged{{.device = "cpu", .processes = std::max(1, static_cast<int>(journals.size()))}};
  for (const auto& own : journals) {
    for (const auto& [number, entry] : own.entries) {
      if (merged.job.device == "cpu") merged.job.device = entry.device.value_or("cpu");
    }
    add_new(merged.unseen_names, own.progress.unseen_names);
  }
  JournalMerger merger(merged.job);
  for (const auto& own : journals) merger.add(own);
  return merged;
}

}  // namespace assay::workload
