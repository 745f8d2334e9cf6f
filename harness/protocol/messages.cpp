#include "harness/protocol/messages.h"

#include <algorithm>

#include "harness/protocol/script_line.h"
#include "reports/base/json_reader.h"

namespace assay {
namespace {

constexpr size_t kLongestMessage = 8192;

void add_text(std::string& message, const std::string& text) {
  if (message.size() >= kLongestMessage || text.empty()) return;
  if (!message.empty()) message += '\n';
  message += text;
  if (message.size() >= kLongestMessage) message = message.substr(0, kLongestMessage) + " [cut]";
}

void add_sorted(std::vector<std::string>& names, const std::vector<std::string>& more) {
  for (const auto& name : more) {
    const auto place = std::ranges::lower_bound(names, name);
    if (place == names.end() || *place != name) names.insert(place, name);
  }
}

}  // namespace

void Outcome::warn(const std::string& text) {
  merge({.message = "Warning: " + text, .warning = text.empty() ? "no reason was given" : text});
}

void Outcome::fail(const std::string& check, const std::string& text) {
  merge({.status = Status::kFail, .message = text, .signature = {check}});
}

void Outcome::merge(const Outcome& other) {
  const bool outranked = status == Status::kPass
                             ? other.status != Status::kPass
                             : status == Status::kSkip && other.status == Status::kFail;
  if (outranked) {
    status = other.status;
    message.clear();
  }
  if (other.status == status && other.message != message) add_text(message, other.message);
  if (other.warning != warning) add_text(warning, other.warning);
  if (hazard.empty()) hazard = other.hazard;
  if (missing_operator.empty()) missing_operator = other.missing_operator;
  if (!measured) measured = other.measured;
  add_parts(parts, other.parts);
  add_sorted(at_fault, other.at_fault);
  remedy = std::max(remedy, other.remedy);
  if (other.rdma_adapters) rdma_adapters = other.rdma_adapters;
  if (other.bound) bound = other.bound;
  call_seconds = std::max(call_seconds, other.call_seconds);
  checks += other.checks;
  margin = std::max(margin, other.margin);
  injected = injected || other.injected;
  out_of_address_space = out_of_address_space || other.out_of_address_space;
  needs_restart = needs_restart || other.needs_restart;
  add_sorted(signature, other.signature);
  add_sorted(host_fallbacks, other.host_fallbacks);
  add_sorted(attention_kernels, other.attention_kernels);
  add_sorted(operators, other.operators);
  tensors.insert(tensors.end(), other.tensors.begin(), other.tensors.end());
}

template <class Message>
std::string encode_message(const Message& message) {
  return json::dump(json::encode(message));
}

template <class Message>
Message decode_message(const std::string& line) {
  return json::decode<Message>(json::parse(line));
}

template std::string encode_message(const Request&);
template std::string encode_message(const Description&);
template std::string encode_message(const BackendInfo&);
template std::string encode_message(const Catalog&);
template std::string encode_message(const PythonInfo&);
template std::string encode_message(const Outcome&);
template std::string encode_message(const Assignment&);
template std::string encode_message(const ScriptLine&);
template std::string encode_message(const std::vector<OperatorInfo>&);
template ScriptLine decode_message(const std::string&);
template std::vector<OperatorInfo> decode_message(const std::string&);
template Assignment decode_message(const std::string&);
template Request decode_message(const std::string&);
template Description decode_message(const std::string&);
template BackendInfo decode_message(const std::string&);
template Catalog decode_message(const std::string&);
template PythonInfo decode_message(const std::string&);
template Outcome decode_message(const std::string&);

}  // namespace assay
