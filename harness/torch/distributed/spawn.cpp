#include "harness/torch/distributed/spawn.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>
#include <poll.h>

#include <csignal>
#include <deque>

#include "harness/protocol/channel.h"
#include "harness/protocol/children.h"
#include "reports/base/files.h"

namespace assay {
namespace {

constexpr int kEchoMilliseconds = 500;
constexpr char kDone = 'd';
constexpr char kFailed = 'f';
constexpr char kThrew = 't';

/// A rank leaves its answer in a file, says so with one byte, and stays alive until all are done:
/// a rank that left early would break its peers' connections.
class SpawnedRank {
 public:
  SpawnedRank(int rank, const std::function<SpawnAnswer()>& body) : rank_(rank) {
    auto [status, signal] = make_pipe();
    status_ = std::move(status);
    pid_ = fork_tied();
    if (pid_ == 0) serve(body, signal);
  }
  SpawnedRank(const SpawnedRank&) = delete;
  SpawnedRank& operator=(const SpawnedRank&) = delete;
  ~SpawnedRank() { reap(); }

  [[nodiscard]] int status_fd() const { return status_.get(); }

  /// Call once status_fd() is readable.
  SpawnAnswer take_answer() {
    char kind = 0;
    if (read(status_.get(), &kind, 1) != 1) throw RankDied(rank_, reap());
    status_.reset();
    auto bytes = read_file(answer_.path()).value_or("");
    if (kind == kThrew) throw std::runtime_error(fmt::format("spawned rank {}: {}", rank_, bytes));
    return {std::move(bytes), kind == kFailed};
  }

 private:
  [[noreturn]] void serve(const std::function<SpawnAnswer()>& body,
                          const UniqueFd& signal) const noexcept {
    char kind = kThrew;
    try {
      // LibTorch rebuilds its thread pool on first use after a fork, without a lock. Left to
      // autograd's threads, which all start at once, that race now and then aborts the rank.
      at::set_num_threads(at::get_num_threads());
      const auto answer = body();
      write_all(answer_.get(), answer.bytes);
      kind = answer.failed ? kFailed : kDone;
    } catch (const std::exception& error) {
      write_all(answer_.get(), error.what());
    }
    write_all(signal.get(), {&kind, 1});
    while (true) pause();
  }

  int reap() {
    int status = 0;
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) waitpid(pid_, &status, 0);
    pid_ = -1;
    return status;
  }

  int rank_;
  UniqueFd answer_ = memory_file("assay answer");
  UniqueFd status_;
  pid_t pid_ = -1;
};

}  // namespace

RankDied::RankDied(int rank, int status)
    : std::runtime_error(fmt::format("spawned rank {} {}", rank, describe_ending(status))),
      wait_status(status) {}

std::vector<std::string> spawn_ranks(
    int count, const std::function<SpawnAnswer(int, const std::string&)>& body) {
  const auto store = memory_file("assay store");
  std::deque<SpawnedRank> ranks;
  for (int rank = 0; rank < count; ++rank)
    ranks.emplace_back(rank, [&] { return body(rank, store.path()); });

  std::vector<std::string> answers(ranks.size());
  std::optional<std::string> first_failure;
  for (int left = count; left > 0;) {
    std::vector<pollfd> fds;
    fds.reserve(ranks.size());
    for (const auto& rank : ranks) fds.push_back({rank.status_fd(), POLLIN, 0});
    // A failure may be only the echo of a peer's death, which is the better explanation.
    if (poll(fds.data(), fds.size(), first_failure ? kEchoMilliseconds : -1) == 0) break;
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      if (fds[rank].revents == 0) continue;
      auto answer = ranks[rank].take_answer();
      if (answer.failed && !first_failure) first_failure = answer.bytes;
      answers[rank] = std::move(answer.bytes);
      --left;
    }
  }
  return first_failure ? std::vector{*first_failure} : answers;
}

}  // namespace assay
