#include "harness/workload/recorded_job.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <istream>
#include <set>

#include "harness/workload/portable.h"
#include "harness/workload/unseen.h"
#include "reports/base/errors.h"
#include "reports/base/files.h"
#include "reports/base/json_reader.h"
#include "reports/base/text.h"

namespace assay::workload {
namespace {

constexpr size_t kLongestName = 100;

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw BadInput(otherwise);
}

bool is_name(std::string_view text, std::string_view further = "") {
  return !text.empty() && text.size() <= kLongestName &&
         std::ranges::all_of(text, [&](unsigned char c) {
           return std::isalnum(c) != 0 || c == '_' || contains(further, static_cast<char>(c));
         });
}

void validate_shape(const std::string& dtype, const std::vector<int64_t>& shape) {
  require(dtype_sizes().contains(dtype), fmt::format("\"{}\" is no dtype", one_line(dtype, 40)));
  require(shape.size() <= kMostDimensions,
          fmt::format("a tensor has more than {} dimensions", kMostDimensions));
  double elements = 1;
  for (const int64_t extent : shape) {
    require(extent >= 0, "a tensor has a negative size");
    elements *= static_cast<double>(std::max<int64_t>(extent, 1));
  }
  require(elements <= kMostElements, "a tensor has more than 2^40 elements");
}

void validate_tensor(const TensorSpec& tensor) {
  validate_shape(tensor.dtype, tensor.shape);
  require(tensor.strides.size() == tensor.shape.size(), "a tensor needs a stride for each size");
  auto reach = static_cast<double>(tensor.offset);
  for (size_t dim = 0; dim < tensor.shape.size(); ++dim) {
    require(tensor.strides[dim] >= 0, "a tensor has a negative stride");
    reach += static_cast<double>(tensor.strides[dim]) *
             static_cast<double>(std::max<int64_t>(tensor.shape[dim] - 1, 0));
  }
  require(tensor.offset >= 0, "a tensor has a negative offset");
  require(reach <= kMostElements, "a tensor spans more than 2^40 elements");
  if (const auto& s = tensor.statistics)
    require(s->min <= s->max && s->deviation >= 0, "a tensor's statistics contradict each other");
  if (const auto& bytes = tensor.bytes) {
    require(std::ssize(*bytes) == 2 * tensor.elements() * dtype_sizes().at(tensor.dtype) &&
                std::ranges::all_of(*bytes, [](unsigned char c) { return std::isxdigit(c) != 0; }),
            "a tensor's bytes are not two hexadecimal digits each, or do not fit its shape");
  }
}

void validate_value(const Value& value, int further_members = 0) {
  const std::array members = {value.tensor.has_value(), value.integer.has_value(),
                              value.real.has_value(), value.flag.has_value(),
                              value.word.has_value()};
  require(std::ranges::count(members, true) + further_members <= 1,
          "an argument has more than one value");
  if (value.tensor) validate_tensor(*value.tensor);
  if (value.word) require(is_name(*value.word, "-"), "an argument's word is not a plain name");
}

void validate_operator(const Call& call) {
  const auto& operation = call.operation;
  const auto shown = one_line(operation, kLongestName);
  const bool is_aten =
      operation.starts_with("aten::") && is_name(operation.substr(6), ".") && operation[6] != '.';
  require(is_aten || is_collective(operation),
          fmt::format("\"{}\" is neither an operator of aten nor a collective", shown));
  require(!is_forbidden(operation), shown + " does more than compute, and is never replayed");
  require(is_aten != call.group.has_value(),
          "a collective needs a group, and no other call has one");
  if (const auto& group = call.group) {
    require(group->size >= 1 && group->size <= kLargestGroup, "the group's size is impossible");
    require(!call.tensors().empty(), "a collective needs a tensor");
  }
}

void validate_job(const RecordedJob& job) {
  require(is_name(job.torch, ".+-") && is_name(job.device), "the release or the device is no name");
  require(job.threads >= 1 && job.processes >= 1 && job.steps >= 0 && job.step_seconds >= 0,
          "the threads, processes, steps or seconds are impossible");
  for (const auto& [kind, count] : job.unseen)
    require(is_name(kind) && count >= 0, "\"unseen\" must give a count for each name");
  require(!job.calls.empty(), "it has no calls");
  for (const int place : job.step) {
    require(place >= 0 && place < std::ssize(job.calls),
            fmt::format("the step names call {}, but there are {}", place, job.calls.size()));
  }
}

/// CRC-32 of the names and values of all members. Files hold it, so it must never change.
struct Checksum {
  uLong value = 0;

  void add_bytes(const void* bytes, size_t size) {
    value = crc32_z(value, static_cast<const Bytef*>(bytes), size);
  }

  template <class T>
  void add_member(std::string_view key, const T& member) {
    if constexpr (json::Optional<T>) {
      if (member) add_member(key, *member);
    } else {
      add_bytes(key.data(), key.size());
      add(member);
    }
  }

  template <class T>
  void add(const T& own) {
    if constexpr (json::Record<T>) {
      T::fields(own, [&](std::string_view key, const auto& member) { add_member(key, member); });
    } else if constexpr (std::is_same_v<T, std::string>) {
      add_bytes(own.c_str(), own.size() + 1);
    } else if constexpr (json::kIs<T, std::map>) {
      for (const auto& [key, member] : own) add_member(key, member);
    } else if constexpr (json::kIs<T, std::vector>) {
      for (const auto& element : own) add(element);
    } else {
      // Tools that rewrite JSON keep numbers only as doubles, and may drop the sign of 0.
      const double number = static_cast<double>(own) + 0.0;
      add_bytes(&number, sizeof(number));
    }
  }
};

void require_format(const json::Value& root) {
  const auto format = root.find("format");
  require(format != root.end() && format->is_string(),
          "it is not a workload file, which `assay record` writes");
  const auto name = one_line(format->get<std::string>(), 40);
  require(name == kFormat, fmt::format("its format is {}, and this assay reads {}", name, kFormat));
}

/// The calls are taken one by one, so that a file with too many is refused before its end.
RecordedJob parse(std::istream& stream) {
  std::vector<Call> calls;
  std::set<std::string> ids;
  int64_t kept = 0;
  auto shape = json::shape_of<RecordedJob>();
  shape.members.at("calls").each->take = [&](const json::Value& value, const json::Value& root) {
    if (root.contains("format")) require_format(root);
    require(calls.size() < kMostCalls, fmt::format("it has more than {} calls", kMostCalls));
    try {
      const auto call = json::decode<Call>(value);
      validate(call);
      require(ids.insert(id_of(call)).second, "it repeats an earlier one");
      kept += call.kept_bytes();
      require(kept <= kMostKeptBytes,
              fmt::format("the real values exceed {} MiB", kMostKeptBytes >> 20U));
      calls.push_back(call);
    } catch (const std::exception& error) {
      throw BadInput(fmt::format("call {}: {}", calls.size(), error.what()));
    }
  };
  const auto root = json::read(stream, shape);
  require_format(root);
  auto job = json::decode<RecordedJob>(root);
  job.calls = std::move(calls);
  validate_job(job);
  require(!job.checksum || *job.checksum == job.digest(),
          "it is damaged: its content does not fit its checksum. If you edited it on purpose, "
          "remove the member \"checksum\"");
  return job;
}

}  // namespace

void validate(const Call& call) {
  validate_operator(call);
  require(call.count >= 1 && call.seconds >= 0, "its count or its seconds are impossible");
  std::set<std::string_view> names;
  for (const auto& argument : call.arguments) {
    require(is_name(argument.name) && names.insert(argument.name).second,
            "an argument's name is repeated, or is no name");
    validate_value(argument, (argument.integers ? 1 : 0) + (argument.list ? 1 : 0));
    const size_t length = argument.list       ? argument.list->size()
                          : argument.integers ? argument.integers->size()
                                              : 0;
    require(length <= kLongestList, fmt::format("a list has more than {} members", kLongestList));
    if (!argument.list) continue;
    for (const auto& member : *argument.list) validate_value(member);
  }
  for (const auto& result : call.results) validate_shape(result.dtype, result.shape);
  std::map<int, const TensorSpec*> first_in;
  for (const auto* tensor : call.tensors()) {
    const auto* first = first_in.try_emplace(tensor->storage, tensor).first->second;
    require(first->dtype == tensor->dtype && first->on_host == tensor->on_host,
            "tensors in one storage differ in dtype or device");
  }
}

std::vector<int64_t> RecordedJob::counts_per_step() const {
  std::vector<int64_t> counts(calls.size());
  for (const int place : step) ++counts[static_cast<size_t>(place)];
  return counts;
}

std::string RecordedJob::digest() const {
  Checksum sum;
  fields(*this, [&](std::string_view key, const auto& member) {
    if (key != "checksum") sum.add_member(key, member);
  });
  return fmt::format("{:08x}", sum.value);
}

RecordedJob read_recorded_job(const std::filesystem::path& file) {
  const auto stream = open_input(file, kLargestFile);
  try {
    return parse(*stream);
  } catch (const std::exception& error) {
    throw BadInput(fmt::format("{}: {}", file.string(), error.what()));
  }
}

std::string to_text(RecordedJob job) {
  job.checksum = job.digest();
  const auto lines = transformed(std::exchange(job.calls, {}),
                                 [](const Call& call) { return json::dump(json::encode(call)); });
  auto head = json::dump(json::encode(job));
  return head.insert(head.rfind('[') + 1, "\n" + joined(lines, ",\n") + "\n") + "\n";
}

std::vector<std::string> describe(const Unseen& lacking) {
  static const std::map<std::string, std::pair<const char*, const char*>> kPhrases = {
      {unseen::kCompiled, {"run", " of compiled regions, whose generated kernels are unseen"}},
      {unseen::kCustomOperators, {"call", " of custom operators, whose own kernels are unseen"}},
      {unseen::kCustomFunctions,
       {"call", " of autograd functions in Python, in case they launch kernels of their own"}},
      {unseen::kUnsupported,
       {"call", " that a file cannot hold, such as those with sparse or nested tensors"}},
      {unseen::kOnHost, {"call", " on the host alone, beside the accelerator"}},
      {unseen::kOverLimit, {"call", " beyond the limits of a file"}},
      {unseen::kValuesOverLimit, {"distinct call", " whose real values did not fit"}}};
  std::vector<std::string> phrases;
  for (const auto& [kind, count] : lacking) {
    const auto known = kPhrases.find(kind);
    phrases.push_back(known == kPhrases.end()
                          ? fmt::format("{}: {}", kind, count)
                          : counted(static_cast<size_t>(count), known->second.first) +
                                known->second.second);
  }
  return phrases;
}

}  // namespace assay::workload
