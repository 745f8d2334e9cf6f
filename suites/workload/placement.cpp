#include "suites/workload/placement.h"

#include <c10/util/strides.h>
#include <fmt/ranges.h>

#include <numeric>

#include "harness/oracle/tiles.h"
#include "harness/torch/dispatch/operator_trace.h"
#include "suites/workload/values.h"

namespace assay::replay {
namespace {

/// Smaller ones are not worth sharing.
constexpr int64_t kLeastSharedElements = 1 << 18;

at::Tensor host_tile(const Input& input) {
  const Unobserved unobserved;
  if (input.spec->bytes) return real_values(input);
  return is_plain(input.dtype) ? to_tensor(input.values(), input.dtype)
                               : to_tensor(input.values(), at::kFloat).to(input.dtype);
}

/// Doubles the filled part along each dimension in turn, from the innermost in memory.
void repeat_into(at::Tensor whole, const Input& input) {
  if (whole.numel() == 0) return;
  auto tile = host_tile(input);
  auto filled = whole;
  for (int64_t dim = 0; dim < whole.dim(); ++dim) {
    if (whole.stride(dim) == 0) {
      whole = whole.narrow(dim, 0, 1);
      tile = tile.narrow(dim, 0, 1);
    }
    if (tile.size(dim) < filled.size(dim)) filled = filled.narrow(dim, 0, tile.size(dim));
  }
  filled.copy_(tile);
  Shape order(static_cast<size_t>(whole.dim()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t dim) { return whole.stride(dim); });
  for (const int64_t dim : order) {
    auto sizes = filled.sizes().vec();
    int64_t done = std::exchange(sizes[static_cast<size_t>(dim)], whole.size(dim));
    if (done == whole.size(dim)) continue;
    filled = whole.as_strided(sizes, whole.strides());
    for (; done < whole.size(dim); done *= 2) {
      const int64_t more = std::min(done, whole.size(dim) - done);
      filled.narrow(dim, done, more).copy_(filled.narrow(dim, 0, more));
    }
  }
}

bool is_the_whole_of(const at::Tensor& buffer, const Input& input) {
  return buffer.sizes() == input.shape() && buffer.strides() == input.spec->strides &&
         input.spec->offset == 0;
}

at::Tensor view_of(const at::Tensor& buffer, const Input& input) {
  return is_the_whole_of(buffer, input)
             ? buffer
             : buffer.as_strided(input.shape(), input.spec->strides, input.spec->offset);
}

/// New memory of this shape for the input's device, after `fill` has written to it.
at::Tensor filled(Context& ctx, const Input& input, const Shape& shape,
                  const std::function<void(const at::Tensor&)>& fill) {
  const at::Device device = input.spec->on_host ? at::kCPU : ctx.device();
  // A backend that compiles graphs cannot write through views of views.
  const auto buffer = at::empty(
      shape, at::dtype(input.dtype).device(ctx.backend_info().external ? at::kCPU : device));
  fill(buffer);
  return buffer.to(device);
}

/// For inputs that share it. A plain tensor gets its own shape, and so needs no view.
at::Tensor storage_of(Context& ctx, const std::vector<Input*>& sharers) {
  const auto& first = *sharers.front();
  int64_t reach = 0;
  for (const auto* input : sharers) reach = std::max(reach, input->spec->reach());
  const bool is_plain_tensor =
      sharers.size() == 1 && reach == first.spec->elements() &&
      c10::IntArrayRef(c10::contiguous_strides(first.shape())) == first.spec->strides;
  return filled(ctx, first, is_plain_tensor ? first.shape() : Shape{reach},
                [&](const at::Tensor& buffer) {
                  for (const auto* input : sharers) repeat_into(view_of(buffer, *input), *input);
                });
}

/// Whether two of its elements may lie in one place, other than by a stride of 0.
bool may_overlap_itself(const workload::TensorSpec& spec) {
  std::vector<std::pair<int64_t, int64_t>> dims;
  for (size_t dim = 0; dim < spec.shape.size(); ++dim) {
    if (spec.shape[dim] > 1 && spec.strides[dim] > 0)
      dims.emplace_back(spec.strides[dim], spec.shape[dim]);
  }
  std::ranges::sort(dims);
  int64_t reach = 0;
  for (const auto& [stride, size] : dims) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

bool holds_its_tile(const Input& input) {
  const Unobserved unobserved;
  return !is_plain(input.dtype) ||
         compare_repeated(on_host(input.tensor), exactly(input.values())).mismatch.empty();
}

class Placer {
 public:
  Placer(Context& ctx, MemoryPool* pool) : ctx_(ctx), pool_(pool) {}

  /// The inputs that share one storage.
  void add(const std::vector<Input*>& sharers) {
    const auto& first = *sharers.front();
    const auto make = [&] { return storage_of(ctx_, sharers); };
    const bool is_alone = sharers.size() == 1 && !may_overlap_itself(*first.spec);
    const bool is_pooled = pool_ != nullptr && is_alone && !first.sort.empty() &&
                           first.spec->reach() >= kLeastSharedElements;
    const auto& spec = *first.spec;
    const auto layout = fmt::format("{} {} {} {} {}", spec.dtype, spec.shape, spec.strides,
                                    spec.offset, spec.on_host.has_value());
    const bool is_restored = pool_ != nullptr && std::ranges::any_of(sharers, &Input::is_written);
    // One original serves all of an optimizer's tensors that are alike.
    auto buffer = !is_pooled    ? make()
                  : is_restored ? pool_->get(layout + first.sort, 0, make)
                                : from_pool(layout + first.sort, make);
    if (is_restored) {
      const auto copy = [&] { return buffer.clone(); };
      buffer =
          written.emplace_back(Restorable{is_pooled ? from_pool(layout, copy) : copy(), buffer})
              .memory;
    }
    for (auto* input : sharers) input->tensor = view_of(buffer, *input);
    if (is_alone ||
        std::ranges::all_of(sharers, [](const Input* own) { return holds_its_tile(*own); }))
      return;
    for (auto* input : sharers) set_apart(*input);
  }

  std::vector<Restorable> written;

 private:
  at::Tensor from_pool(const std::string& key, const std::function<at::Tensor()>& make) {
    return pool_->get(key, uses_[key]++, make);
  }

  void set_apart(Input& input) {
    const auto fill = [&](const at::Tensor& dense) { repeat_into(dense, input); };
    input.tensor = may_overlap_itself(*input.spec) ? filled(ctx_, input, input.shape(), fill)
                                                   : view_of(storage_of(ctx_, {&input}), input);
    if (pool_ != nullptr && input.is_written)
      written.push_back({input.tensor, input.tensor.clone()});
  }

  Context& ctx_;
  MemoryPool* pool_;
  std::map<std::string, int> uses_;
};

}  // namespace

at::Tensor MemoryPool::get(const std::string& key, int nth,
                           const std::function<at::Tensor()>& make) {
  auto& buffer = buffers_[{key, nth}];
  if (!buffer.defined()) buffer = make();
  return buffer;
}

void MemoryPool::free_unused() {
  std::erase_if(buffers_, [](const auto& entry) {
    const auto& buffer = entry.second;
    return !buffer.defined() || (buffer.use_count() == 1 && buffer.storage().use_count() == 1);
  });
}

std::vector<Restorable> place(Context& ctx, const std::vector<Input*>& inputs, MemoryPool* pool) {
  std::map<int, std::vector<Input*>> storages;
  for (auto* input : inputs) {
    input->tensor.reset();
    storages[input->spec->storage].push_back(input);
  }
  Placer placer(ctx, pool);
  for (const auto& [number, sharers] : storages) placer.add(sharers);
  return std::move(placer.written);
}

int64_t bytes_needed(const workload::Call& call) {
  const auto size_of = [](const std::string& dtype) { return workload::dtype_sizes().at(dtype); };
  std::map<int, int64_t> storages;
  for (const auto* tensor : call.tensors()) {
    auto& bytes = storages[tensor->storage];
    bytes = std::max(bytes, tensor->reach() * size_of(tensor->dtype));
  }
  int64_t inputs = 0;
  for (const auto& [number, bytes] : storages) inputs += bytes;
  // A call whose name ends so gives back its first input.
  if (call.name().ends_with('_')) return inputs;
  int64_t results = call.backward ? inputs : 0;
  for (const auto& result : call.results)
    results += c10::multiply_integers(result.shape) * size_of(result.dtype);
  return inputs + results;
}

}  // namespace assay::replay
