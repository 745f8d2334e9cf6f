#include "harness/supervisor/cluster/control_channel.h"

#include <fmt/format.h>

#include "harness/protocol/messages.h"
#include "reports/base/json_reader.h"
#include "reports/base/text.h"

namespace assay {
namespace {

using namespace std::chrono_literals;

/// The sender of the message by which a task learns that its earlier ones are through.
constexpr int kEcho = -2;

/// A message of another release may not decode. Its sender can still be named.
ControlMessage decode_control_message(const std::string& line) {
  const auto value = json::parse(line);
  try {
    return json::decode<ControlMessage>(value);
  } catch (const std::runtime_error&) {
    ControlMessage message{.from = value.at("from").get<int>()};
    if (!value.contains("hello")) return message;
    message.type = MessageType::kHello;
    auto& hello = message.hello.emplace();
    json::decode_member(value["hello"], "host", hello.host);
    json::decode_member(value["hello"], "terms", hello.terms);
    return message;
  }
}

}  // namespace

ControlChannel::ControlChannel(const ForkServerClient& server, const Launch& launch,
                               const std::string& address, Seconds timeout)
    : launch_(launch), timeout_(timeout), relay_(server, memory_file("unused")) {
  relay_.send(
      encode_message(Request{.relay = Relay{{address, launch.port, "assay/" + launch.key},
                                            launch.task,
                                            launch.task == 0 && !launch.launcher_hosts_store,
                                            launch.one_host,
                                            timeout.count()}}));
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pump();
      std::this_thread::sleep_for(2ms);
    }
  });
}

void ControlChannel::send_to_leader(ControlMessage message) {
  const std::scoped_lock lock(mutex_);
  message.from = launch_.task;
  send(0, message);
}

void ControlChannel::send_to_task(int task, ControlMessage message) {
  const std::scoped_lock lock(mutex_);
  message.from = kLeader;
  send(task, message);
}

void ControlChannel::send(int to, const ControlMessage& message) {
  if (to == launch_.task && message.from != kEcho) {
    queues_[message.from].push_back(message);
    arrived_.notify_all();
  } else if (broken_.empty()) {
    relay_.send(fmt::format("{} {}", to, json::dump(json::encode(message))));
  }
}

std::optional<ControlMessage> ControlChannel::take(int from) {
  const std::scoped_lock lock(mutex_);
  auto& queue = queues_[from];
  if (queue.empty()) return std::nullopt;
  auto message = std::move(queue.front());
  queue.pop_front();
  return message;
}

bool ControlChannel::has_message(int from) const {
  const std::scoped_lock lock(mutex_);
  return queues_.contains(from) && !queues_.at(from).empty();
}

void ControlChannel::wait() const {
  std::unique_lock lock(mutex_);
  arrived_.wait_for(lock, 10ms);
}

void ControlChannel::flush() {
  std::unique_lock lock(mutex_);
  send(launch_.task, {.type = MessageType::kBye, .from = kEcho});
  arrived_.wait_for(lock, 2s, [&] { return !queues_[kEcho].empty() || !broken_.empty(); });
  queues_.erase(kEcho);
}

std::string ControlChannel::why_lost(int peer) const {
  const std::scoped_lock lock(mutex_);
  if (std::max(peer, 0) == launch_.task || (queues_.contains(peer) && !queues_.at(peer).empty()))
    return "";
  if (!broken_.empty()) return "cannot be reached: " + broken_;
  const auto heard = last_heard_.find(peer);
  if (heard == last_heard_.end())
    return Clock::now() - start_ < timeout_
               ? ""
               : fmt::format("never arrived within {:g} s", timeout_.count());
  return Clock::now() - heard->second < timeout_ / 2
             ? ""
             : fmt::format("fell silent for {:g} s", timeout_.count() / 2);
}

void ControlChannel::pump() {
  const std::scoped_lock lock(mutex_);
  if (!broken_.empty()) return;
  try {
    relay_.read_available();
    while (const auto line = relay_.take_message()) {
      auto message = decode_control_message(*line);
      last_heard_[message.from] = Clock::now();
      if (message.type != MessageType::kHeartbeat)
        queues_[message.from].push_back(std::move(message));
      arrived_.notify_all();
    }
    if (relay_.ended()) {
      const auto last = split(trimmed(relay_.take_output()), '\n').back();
      broken_ = last.empty()
                    ? "the connection to the store " + describe_ending(relay_.wait_status())
                    : one_line(last, 300);
    }
    if (Clock::now() >= next_heartbeat_) send_heartbeats();
  } catch (const std::exception& error) {
    broken_ = error.what();
  }
}

void ControlChannel::send_heartbeats() {
  next_heartbeat_ = after(timeout_ / 20);
  if (launch_.task != 0) return send(0, {.from = launch_.task});
  for (const auto& [task, time] : last_heard_) {
    if (task > 0 && Clock::now() - time < timeout_) send(task, {.from = kLeader});
  }
}

}  // namespace assay
