#include "harness/torch/distributed/relay.h"

#include <fmt/format.h>
#include <poll.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <set>

#include "harness/torch/distributed/native_group.h"
#include "reports/base/files.h"

namespace assay {
namespace {

/// Each task has a counter of its messages. A sender draws a number from it, and stores the pieces
/// of the text and then their count under that number.
class MessageQueues {
 public:
  MessageQueues(c10::intrusive_ptr<c10d::Store> store, int task)
      : store_(std::move(store)), task_(std::to_string(task)) {}

  void send(const std::string& to, std::string_view text) {
    // torchrun's store takes 8 MiB at most.
    constexpr size_t kPiece = size_t{1} << 20U;
    const auto key = fmt::format("{}/{}", to, store_->add(to, 1));
    size_t pieces = 0;
    for (size_t start = 0; start < text.size(); start += kPiece)
      store_->set(fmt::format("{}/{}", key, pieces++), std::string(text.substr(start, kPiece)));
    store_->set(key, std::to_string(pieces));
  }

  /// Returns whether anything has come.
  bool deliver(int control) {
    for (const int64_t count = store_->add(task_, 0); seen_ < count;) announced_.insert(++seen_);
    const size_t waiting = announced_.size();
    // A sender may die half-way, and must not hold up the others' messages.
    std::erase_if(announced_, [&](int64_t number) {
      const auto key = fmt::format("{}/{}", task_, number);
      if (!store_->check({key})) return false;
      for (int piece = 0, pieces = std::stoi(take(key)); piece < pieces; ++piece)
        write_all(control, take(fmt::format("{}/{}", key, piece)));
      write_all(control, "\n");
      return true;
    });
    return announced_.size() < waiting;
  }

 private:
  std::string take(const std::string& key) {
    auto text = store_->get_to_str(key);
    store_->deleteKey(key);
    return text;
  }

  c10::intrusive_ptr<c10d::Store> store_;
  std::string task_;
  int64_t seen_ = 0;
  std::set<int64_t> announced_;
};

}  // namespace

void serve_relay(const Relay& relay, int control, LineBuffer& inbox) {
  constexpr int kLongestPause = 100;
  const auto store = open_store({.rank = relay.hosts_store ? 0 : 1,
                                 .address = relay.meeting.address,
                                 .port = relay.meeting.port,
                                 .prefix = relay.meeting.prefix,
                                 .listens_everywhere = !relay.loopback_only,
                                 .timeout = relay.timeout});
  // A launcher's store outlives a job, and a script may start several in a row.
  const auto round = store->add(fmt::format("rounds/{}", relay.task), 1);
  MessageQueues queues(c10::make_intrusive<c10d::PrefixStore>(std::to_string(round), store),
                       relay.task);
  for (int pause = 0;;) {
    pollfd ready{control, POLLIN, 0};
    auto line = inbox.take_line();
    if (!line && poll(&ready, 1, pause) > 0) {
      line = inbox.read_line(control);
      if (!line) return;
    }
    if (line) {
      const size_t space = line->find(' ');
      queues.send(line->substr(0, space), std::string_view(*line).substr(space + 1));
    }
    const bool delivered = queues.deliver(control);
    pause = line || delivered ? 1 : std::min(kLongestPause, pause + 1);
  }
}

}  // namespace assay
