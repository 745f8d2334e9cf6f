// Threads that compute the inputs and references of upcoming cases, while this one has the device.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace assay {

/// Nothing depends on their work: a case computes whatever it does not find.
class ReferenceThreads {
 public:
  /// They start with the first work.
  explicit ReferenceThreads(int count) : wanted_(count) {}

  void add(std::function<void()> work);

 private:
  void serve(const std::stop_token& stop);

  int wanted_;
  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::function<void()>> queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace assay
