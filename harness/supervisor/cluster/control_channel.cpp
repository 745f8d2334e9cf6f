#include "harness/supervisor/cluster/control_channel.h"

#include "reports/base/json.h"
#include "reports/base/text.h"

namespace assay {
namespace {

using namespace std::chrono_literals;

/// The sender of the letter by which a task learns that its earlier ones are through.
constexpr int kEcho = -2;

/// A letter of another release may not decode. Its sender can still be named.
Letter decode_letter(const std::string& line) {
  const auto value = json::Value::parse(line);
  try {
    return json::decode<Letter>(value);
  } catch (const std::runtime_error&) {
    Letter letter{.from = value.at("from").get<int>()};
    if (!value.contains("hello")) return letter;
    letter.topic = Topic::kHello;
    auto& hello = letter.hello.emplace();
    json::decode_member(value["hello"], "host", hello.host);
    json::decode_member(value["hello"], "terms", hello.terms);
    return letter;
  }
}

}  // namespace

Mailbox::Mailbox(const WorkerHost& host, const Launch& launch, const std::string& address,
                 Seconds patience)
    : launch_(launch), patience_(patience), relay_(host, memory_file("unused")) {
  relay_.send(
      encode_message(Request{.relay = Relay{{address, launch.port, "assay/" + launch.key},
                                            launch.task,
                                            launch.task == 0 && !launch.launcher_hosts_store,
                                            launch.one_host,
                                            patience.count()}}));
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pump();
      std::this_thread::sleep_for(2ms);
    }
  });
}

void Mailbox::send_to_leader(Letter letter) {
  const std::scoped_lock lock(mutex_);
  letter.from = launch_.task;
  send(0, letter);
}

void Mailbox::send_to_task(int task, Letter letter) {
  const std::scoped_lock lock(mutex_);
  letter.from = kLeader;
  send(task, letter);
}

void Mailbox::send(int to, const Letter& letter) {
  if (to == launch_.task && letter.from != kEcho) {
    queues_[letter.from].push_back(letter);
    arrived_.notify_all();
  } else if (broken_.empty()) {
    relay_.send(fmt::format("{} {}", to, json::dump(json::encode(letter))));
  }
}

std::optional<Letter> Mailbox::take(int from) {
  const std::scoped_lock lock(mutex_);
  auto& queue = queues_[from];
  if (queue.empty()) return std::nullopt;
  auto letter = std::move(queue.front());
  queue.pop_front();
  return letter;
}

bool Mailbox::has_mail(int from) const {
  const std::scoped_lock lock(mutex_);
  return queues_.contains(from) && !queues_.at(from).empty();
}

void Mailbox::wait() const {
  std::unique_lock lock(mutex_);
  arrived_.wait_for(lock, 10ms);
}

void Mailbox::flush() {
  std::unique_lock lock(mutex_);
  send(launch_.task, {.topic = Topic::kBye, .from = kEcho});
  arrived_.wait_for(lock, 2s, [&] { return !queues_[kEcho].empty() || !broken_.empty(); });
  queues_.erase(kEcho);
}

std::string Mailbox::why_lost(int peer) const {
  const std::scoped_lock lock(mutex_);
  if (std::max(peer, 0) == launch_.task || (queues_.contains(peer) && !queues_.at(peer).empty()))
    return "";
  if (!broken_.empty()) return "cannot be reached: " + broken_;
  const auto heard = last_heard_.find(peer);
  if (heard == last_heard_.end())
    return Clock::now() - start_ < patience_
               ? ""
               : fmt::format("never arrived within {:g} s", patience_.count());
  return Clock::now() - heard->second < patience_ / 2
             ? ""
             : fmt::format("fell silent for {:g} s", patience_.count() / 2);
}

void Mailbox::pump() {
  const std::scoped_lock lock(mutex_);
  if (!broken_.empty()) return;
  try {
    relay_.take_in_news();
    while (const auto line = relay_.take_message()) {
      auto letter = decode_letter(*line);
      last_heard_[letter.from] = Clock::now();
      if (letter.topic != Topic::kBeat) queues_[letter.from].push_back(std::move(letter));
      arrived_.notify_all();
    }
    if (relay_.ended()) {
      const auto last = split(trimmed(relay_.take_output()), '\n').back();
      broken_ =
          last.empty() ? "the connection to the store " + relay_.ending() : one_line(last, 300);
    }
    if (Clock::now() >= next_beat_) send_beats();
  } catch (const std::exception& error) {
    broken_ = error.what();
  }
}

void Mailbox::send_beats() {
  next_beat_ = after(patience_ / 20);
  if (launch_.task != 0) return send(0, {.from = launch_.task});
  for (const auto& [task, time] : last_heard_) {
    if (task > 0 && Clock::now() - time < patience_) send(task, {.from = kLeader});
  }
}

}  // namespace assay
