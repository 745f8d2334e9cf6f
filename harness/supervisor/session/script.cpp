#include "harness/supervisor/session/script.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/base/errors.h"
#include "reports/base/text.h"

namespace assay {
namespace {

using Lines = std::vector<ScriptLine>;

constexpr const char* kChecks = R"(

def require(check, holds, detail=""):
    if not holds:
        print(f"WRONG {check}{detail}")
        failures.append(check)


def expect(check, tensor, elements):
    """Each of the elements is a position, its right value, and how far off it may be."""
    for position, right, bound in elements:
        actual = tensor.detach().cpu()[tuple(position)].item()
        holds = actual == right or abs(actual - right) <= bound or (isnan(actual) and isnan(right))
        require(check, holds, f" at {position}: expected {right} +- {bound:.3g}, actual {actual}")
)";

constexpr const char* kOneProcess = R"(
if __name__ == "__main__":
    rank_0(DEVICES[0])
    sys.exit(1 if failures else 0)
)";

constexpr const char* kProcesses = R"(

def run(rank, store):
    if DEVICES[rank] != "cpu":
        torch.accelerator.set_device_index(DEVICES[rank])
    dist.init_process_group(LIBRARY, f"file://{store}", rank=rank, world_size=len(DEVICES))
    globals()[f"rank_{rank}"](DEVICES[rank])
    dist.barrier()
    dist.destroy_process_group()
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run, (f"{folder}/store",), len(DEVICES))
)";

bool has(const Lines& lines, Statement kind) {
  return std::ranges::count(lines, kind, &ScriptLine::kind) > 0;
}

/// Keeps the settings, and the statements that share memory with number `seed`, however remotely.
void keep_connected(Lines& lines, size_t seed) {
  std::set memory(lines[seed].memory.begin(), lines[seed].memory.end());
  const auto touches = [&](const ScriptLine& line) {
    return std::ranges::any_of(line.memory, [&](int64_t one) { return memory.contains(one); });
  };
  for (size_t known = 0; known != memory.size();) {
    known = memory.size();
    for (const auto& line : lines) {
      if (touches(line)) memory.insert(line.memory.begin(), line.memory.end());
    }
  }
  std::erase_if(lines, [&](const ScriptLine& line) {
    return line.kind != Statement::kSetting && !touches(line);
  });
}

/// Leaves what leads up to the first failed check, or to the end if the case broke off.
void shorten(Lines& lines) {
  const auto failed = std::ranges::find(lines, Statement::kFailedCheck, &ScriptLine::kind);
  if (failed == lines.end()) return;
  keep_connected(lines, static_cast<size_t>(failed - lines.begin()));
  while (lines.back().kind != Statement::kFailedCheck) lines.pop_back();
}

std::vector<Lines> statements_of(const RecordedCase& recorded) {
  auto ranks = recorded.ranks;
  const auto any_has = [&](Statement kind) {
    return std::ranges::any_of(ranks, [&](const Lines& lines) { return has(lines, kind); });
  };
  const auto& attempt = recorded.attempt;
  const bool broke_off = attempt.status != Status::kFail || attempt.shows(kException);
  const auto telling = !attempt.failed() ? Statement::kPassedCheck
                       : broke_off       ? Statement::kCall
                                         : Statement::kFailedCheck;
  if (!any_has(telling)) {
    throw Incomplete(fmt::format("a script cannot make the check{} of {}{}",
                                 attempt.failed() ? " that fails" : "s", recorded.item.spec.id,
                                 attempt.failed() ? ": " + first_line(attempt.message) : ""));
  }
  if (!attempt.failed()) return ranks;
  for (auto& lines : ranks) {
    std::erase_if(lines, [](const auto& line) { return line.kind == Statement::kPassedCheck; });
    // Ranks must all make the same collectives.
    if (ranks.size() == 1 && !broke_off) shorten(lines);
  }
  return ranks;
}

/// Python has no simulated devices, whose kernels are the CPU's.
bool is_cpu_in_python(const BackendInfo& backend) {
  return backend.logical_devices || (backend.simulated && !backend.rehearsed);
}

std::string heading(const RecordedCase& recorded, const Report& run) {
  const auto& item = recorded.item;
  const auto& backend = backend_under_test(run);
  const bool in_group = !item.spec.needs.collective.empty();
  const auto outcome = recorded.attempt.failed() ? first_line(recorded.attempt.message) : "passes";
  std::string text = fmt::format(
      "# {}, seed {}\n# With torch {} on {}{}: {}\nimport sys\n{}from math import inf, isnan, "
      "nan\n\nimport torch\n{}",
      item.spec.id, run.run.seed, run.machine.torch.version,
      one_line(backend.device(item.devices.front()).name, 100),
      backend.simulated ? " (simulated)" : "", one_line(outcome, 400),
      in_group ? "import tempfile\n" : "", in_group ? "import torch.distributed as dist\n" : "");
  for (const auto& plugin : run.run.plugins) {
    text += plugin.starts_with(kPythonPlugin)
                ? fmt::format("__import__({:?})\n", plugin.substr(kPythonPlugin.size()))
                : fmt::format("torch.ops.load_library({:?})\n", plugin);
  }
  const auto devices = transformed(item.devices, [&](int index) {
    return is_cpu_in_python(backend) ? "\"cpu\""
                                     : fmt::format("\"{}:{}\"", backend.device_type, index);
  });
  text += fmt::format("\nDEVICES = [{}]\n", joined(devices, ", "));
  if (in_group)
    text += fmt::format("LIBRARY = {:?}\n",
                        is_cpu_in_python(backend) ? "gloo" : backend.collectives.front());
  return text + fmt::format("aten = torch.ops.aten\nfailures = []\ntorch.set_num_threads({})\n",
                            run.run.threads);
}

}  // namespace

std::string python_script(const RecordedCase& recorded, const Report& run) {
  auto text = heading(recorded, run);
  std::string data;
  for (int rank = 0; const auto& lines : statements_of(recorded)) {
    text += fmt::format("\n\ndef rank_{}(device):\n", rank);
    std::string constants;
    for (const auto& line : lines) {
      if (!line.data.empty()) constants += "    " + line.data + ",\n";
    }
    if (!constants.empty()) {
      text += fmt::format("    data = DATA_{}\n", rank);
      data += fmt::format("\nDATA_{} = {{\n{}}}\n", rank, constants);
    }
    for (const auto& line : lines) text += "    " + line.text + "\n";
    if (lines.empty()) text += "    pass\n";
    ++rank;
  }
  return text + kChecks + "\n" + data +
         (recorded.item.spec.needs.collective.empty() ? kOneProcess : kProcesses);
}

}  // namespace assay
