#include "harness/worker/server/reference_threads.h"

#include <system_error>

#include "harness/protocol/messages.h"

namespace assay {

void ReferenceThreads::add(std::function<void()> work) {
  try {
    while (std::ssize(threads_) < wanted_)
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  } catch (const std::system_error&) {
    wanted_ = static_cast<int>(threads_.size());
  }
  const std::scoped_lock lock(mutex_);
  queue_.push_back(std::move(work));
  // That case has had its turn.
  if (queue_.size() > kCasesAhead) queue_.pop_front();
  added_.notify_one();
}

void ReferenceThreads::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (added_.wait(lock, stop, [&] { return !queue_.empty(); })) {
    const auto work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    try {
      work();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): its case meets it again
    }
    lock.lock();
  }
}

}  // namespace assay
