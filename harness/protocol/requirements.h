// RunIf: what a case, or one value of one of its axes, needs in order to run.
#pragma once

#include <string>

#include "reports/base/fields.h"

namespace assay {

struct Requirements {
  int min_devices = 1;           ///< The case gets this many, split evenly among its ranks.
  int ranks = 1;                 ///< Processes that the runner starts for it.
  bool rank_per_device = false;  ///< One rank on each selected device, however many there are.
  bool fewer_ranks_do = false;   ///< With too few devices for `ranks`, it has one on each.
  bool each_pair = false;        ///< It runs on every pair of the selected devices.
  int min_cuda_gpus = 0;
  bool bf16 = false;
  bool fp16 = false;
  bool fp64 = false;
  bool tf32 = false;
  bool amp = false;
  bool streams = false;
  bool hpu = false;
  bool accelerator = false;  ///< Neither the processor nor a simulated backend.
  bool processor = false;    ///< The backend is `cpu`.
  int min_memory_gib = 0;
  std::string min_torch;
  std::string max_torch;   ///< Exclusive.
  std::string collective;  ///< A c10d backend's name, or `any`.
  bool devices_in_one_process = false;
  bool own_process = false;  ///< No other case runs before or after it in its processes.
  /// It forks a rank for each device. Where that takes seconds, it gets running ranks instead.
  bool takes_running_ranks = false;
  bool exclusive = false;   ///< It takes most of the memory, and long, so nothing runs beside it.
  bool whole_host = false;  ///< It is about the host, so it runs once and names no device.

  bool python = false;  ///< Its body is Python.
  bool inductor = false;
  bool lightning = false;

  static constexpr bool kOmitsBlanks = true;
  ASSAY_FIELDS(min_devices, ranks, rank_per_device, fewer_ranks_do, each_pair, min_cuda_gpus, bf16,
               fp16, fp64, tf32, amp, streams, hpu, accelerator, processor, min_memory_gib,
               min_torch, max_torch, collective, devices_in_one_process, own_process,
               takes_running_ranks, exclusive, whole_host, python, inductor, lightning)

  /// How many devices the case runs on, unless it has `rank_per_device`.
  [[nodiscard]] int width() const;

  /// Whether its ranks can make do with fewer devices, under --share-devices.
  [[nodiscard]] bool can_share() const { return !collective.empty() && !devices_in_one_process; }

  /// Whether a job also runs it across all its hosts.
  [[nodiscard]] bool can_span() const { return rank_per_device && !collective.empty() && !python; }

  /// Adds another's requirements, keeping the stricter of each.
  Requirements& operator+=(const Requirements& other);
};

}  // namespace assay
