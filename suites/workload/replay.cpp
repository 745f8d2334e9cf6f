#include "suites/workload/replay.h"

#include <fmt/ranges.h>

#include <numeric>

#include "fixtures/axes/settings.h"
#include "fixtures/operators/result_check.h"
#include "harness/platform/host.h"
#include "harness/torch/dispatch/dtype_names.h"
#include "harness/torch/dispatch/gradients.h"
#include "harness/torch/dispatch/python_text.h"
#include "harness/torch/dispatch/recording.h"
#include "suites/workload/binding.h"
#include "suites/workload/values.h"

namespace assay::replay {
namespace {

/// Of an input that no reference reads.
constexpr int64_t kPlainTile = 1 << 16;

bool is_the_same_view(const workload::TensorSpec& a, const workload::TensorSpec& b) {
  return std::tie(a.storage, a.offset, a.shape, a.strides) ==
         std::tie(b.storage, b.offset, b.shape, b.strides);
}

/// Gives each run along `dim` numbers that differ, by Fisher and Yates's shuffle.
void make_distinct(Array& indices, size_t dim, int64_t limit, Random& random) {
  const int64_t length = indices.shape.at(dim);
  const int64_t step = c10::multiply_integers(
      indices.shape.begin() + static_cast<ptrdiff_t>(dim) + 1, indices.shape.end());
  covers(length <= limit);
  Shape all(static_cast<size_t>(limit));
  std::iota(all.begin(), all.end(), 0);
  for (int64_t lane = 0; lane * length < indices.size(); ++lane) {
    for (int64_t i = 0; i < length; ++i) {
      auto& chosen = all[static_cast<size_t>(i)];
      std::swap(chosen, all[static_cast<size_t>(random.integer(i, limit - 1))]);
      indices[(lane / step * step * length) + (lane % step) + (i * step)] =
          static_cast<double>(chosen);
    }
  }
}

}  // namespace

MathSettings switches_of(const workload::Call& call) {
  if (!call.switches) return {};
  const auto [products, convolutions, reduced, autotuning, deterministic] = *call.switches;
  return {products, convolutions, reduced, autotuning, deterministic};
}

Replay::Replay(Context& context, const workload::Call& recorded)
    : ctx(context),
      call(recorded),
      schema(schema_of(recorded)),
      settings(switch_to(context, switches_of(recorded))),
      has_real_values_(recorded.kept_bytes() > 0),
      scale_(smallest_scale(recorded)) {
  // Inputs point into the arguments, to which set() may add.
  call.arguments.reserve(schema.arguments().size() + 1);
  for (const auto& argument : call.arguments) {
    const auto place = schema.argumentIndexWithName(argument.name);
    const auto* alias =
        place ? schema.arguments()[static_cast<size_t>(*place)].alias_info() : nullptr;
    const auto add = [&](const workload::Value& value) {
      if (!value.tensor) return;
      by_spec_[&*value.tensor] = &inputs_.emplace_back(Input{
          &*value.tensor, dtype_named(value.tensor->dtype), alias != nullptr && alias->isWrite()});
    };
    add(argument);
    if (argument.list) std::ranges::for_each(*argument.list, add);
  }
}

Input& Replay::input_of(const workload::TensorSpec& spec) { return *by_spec_.at(&spec); }

Input* Replay::find(std::string_view name) {
  const auto* argument = call.find(name);
  return argument != nullptr && argument->tensor ? &input_of(*argument->tensor) : nullptr;
}

Input& Replay::input(std::string_view name) {
  auto* found = find(name);
  if (found == nullptr) throw NoReference();
  return *found;
}

std::vector<Input*> Replay::inputs(std::string_view name) {
  const auto* argument = call.find(name);
  if (argument == nullptr || !argument->list) return {&input(name)};
  return transformed(*argument->list, [&](const workload::Value& member) {
    return member.tensor ? &input_of(*member.tensor) : nullptr;
  });
}

std::vector<Input*> Replay::all_inputs() {
  std::vector<Input*> all;
  all.reserve(inputs_.size());
  for (auto& own : inputs_) all.push_back(&own);
  return all;
}

c10::IValue Replay::value_of(const std::string& name) const {
  const auto place = schema.argumentIndexWithName(name);
  if (!place) return {};
  return schema.arguments()[static_cast<size_t>(*place)].default_value().value_or(c10::IValue());
}

std::optional<double> Replay::find_number(const std::string& name) const {
  if (const auto* argument = call.find(name)) return number_in(*argument);
  const auto usual = value_of(name);
  return usual.isScalar() ? std::optional(usual.toScalar().toDouble()) : std::nullopt;
}

double Replay::number(const std::string& name) const {
  const auto found = find_number(name);
  if (!found) throw NoReference();
  return *found;
}

int64_t Replay::integer(const std::string& name) const {
  const auto* argument = call.find(name);
  return argument != nullptr && argument->integer ? *argument->integer : std::llround(number(name));
}

Shape Replay::integers(const std::string& name, size_t length) const {
  const auto* argument = call.find(name);
  const auto usual = value_of(name);
  auto all = argument != nullptr ? argument->integers.value_or(Shape())
             : usual.isIntList() ? usual.toIntVector()
                                 : Shape();
  if (length > 0 && all.size() == 1) all.resize(length, all.front());
  return all;
}

std::string Replay::word(const std::string& name) const {
  if (const auto* argument = call.find(name)) return argument->word.value_or("");
  const auto usual = value_of(name);
  return usual.isString() ? usual.toStringRef() : "";
}

void Replay::set(const std::string& name, workload::Value value) {
  const auto found = std::ranges::find(call.arguments, name, &workload::Argument::name);
  covers(schema.argumentIndexWithName(name) &&
         (found == call.arguments.end() || (!found->tensor && !found->list)));
  (found == call.arguments.end() ? call.arguments.emplace_back() : *found) = {std::move(value),
                                                                              name};
}

bool Replay::asks_for(size_t result) const {
  const auto* mask = call.find("output_mask");
  return mask == nullptr || !mask->list || result >= mask->list->size() ||
         (*mask->list)[result].flag == true;
}

at::ScalarType Replay::result_dtype() const {
  covers(!call.results.empty());
  return dtype_named(call.results.front().dtype);
}

const Shape& Replay::result_shape() const {
  covers(!call.results.empty());
  return call.results.front().shape;
}

Shape Replay::period(const Shape& shape, int64_t most) const {
  return has_real_values_ ? shape : period_within(shape, most);
}

const Array& Replay::keep(Input& input, Array tile) {
  if (input.spec->bytes && is_plain(input.dtype)) {
    const Unobserved unobserved;
    return input.tile.emplace(to_array(real_values(input)));
  }
  covers(std::ranges::equal(tile.shape, input.shape(), std::less_equal()));
  if (is_plain(input.dtype)) tile = to_array(to_tensor(tile, input.dtype));
  // Along a stride of 0 there is only one element.
  auto distinct = tile.shape;
  for (size_t dim = 0; dim < distinct.size(); ++dim) {
    if (input.spec->strides[dim] == 0) distinct[dim] = std::min<int64_t>(distinct[dim], 1);
  }
  if (distinct != tile.shape) tile = window_of(window_of(tile, distinct), tile.shape);
  for (auto& other : inputs_) {
    if (&other != &input && other.tile && other.tile->shape == tile.shape &&
        is_the_same_view(*other.spec, *input.spec))
      other.tile = tile;
  }
  return input.tile.emplace(std::move(tile));
}

const Array& Replay::draw(Input& input, const Shape& period, ops::Domain domain) {
  covers(period.size() >= input.shape().size());
  auto own = input.shape();
  for (size_t i = 1; i <= own.size(); ++i)
    own[own.size() - i] =
        std::min(own[own.size() - i], std::max<int64_t>(period[period.size() - i], 1));
  const bool is_generated = input.is_floating() && !input.spec->bytes;
  input.sort = is_generated ? fmt::format(" in domain {}", static_cast<int>(domain)) : "";
  return keep(input, values_like(input, ctx.random(), own, domain, scale_));
}

const Array& Replay::draw_indices(Input& input, const Shape& period, int64_t limit,
                                  std::optional<int64_t> also, std::optional<size_t> distinct) {
  covers((input.dtype == at::kLong || input.dtype == at::kInt) && limit > 0 && limit < INT32_MAX);
  const auto last = static_cast<double>(limit - 1);
  const auto s = input.spec->statistics.value_or(workload::Statistics{0, last});
  const bool has_range = s.min < s.max;
  auto indices =
      ctx.random().integers(period, has_range ? std::llround(std::clamp(s.min, 0.0, last)) : 0,
                            std::llround(has_range ? std::clamp(s.max, 0.0, last) : last));
  if (distinct) make_distinct(indices, *distinct, limit, ctx.random());
  for (int64_t i = 1; also && i < indices.size(); i += 8) indices[i] = static_cast<double>(*also);
  const auto& kept = fill(input, std::move(indices));
  // Not every kernel checks them, and a file may hold any.
  covers(std::ranges::all_of(kept.values, [&](double x) {
    return (x >= 0 && x <= last) || (also && x == static_cast<double>(*also));
  }));
  return kept;
}

const Array& Replay::fill(Input& input, Array tile) {
  input.sort.clear();
  return keep(input, std::move(tile));
}

bool Replay::is_lenient() const {
  const auto uses = [&](auto has) { return std::ranges::any_of(inputs_, has, &Input::dtype); };
  const bool tf32 =
      call.name().starts_with("conv") ? settings.tf32_convolutions : settings.tf32_products;
  return (tf32 && uses([](at::ScalarType dtype) { return dtype == at::kFloat; })) ||
         (settings.reduced_precision_reductions &&
          call.name().find("attention") == std::string::npos &&
          uses([](at::ScalarType dtype) { return dtype == at::kHalf || dtype == at::kBFloat16; }));
}

void Replay::forget_values() {
  for (auto& own : inputs_) own.tile.reset();
}

std::vector<c10::IValue> Replay::arguments(const std::function<at::Tensor(const Input&)>& tensor_of,
                                           at::Device device) {
  return bind(call, schema, [&](const auto& spec) { return tensor_of(input_of(spec)); }, device);
}

Runnable Replay::prepare(MemoryPool* pool) {
  Tensors written;
  for (auto& own : inputs_) {
    if (own.tile) continue;
    const auto twin = std::ranges::find_if(inputs_, [&](const Input& other) {
      return other.tile && is_the_same_view(*other.spec, *own.spec);
    });
    if (twin != inputs_.end()) own.tile = twin->tile;
    if (!own.tile) draw(own, period_within(own.shape(), kPlainTile / std::ssize(inputs_)));
  }
  auto restorable = place(ctx, all_inputs(), pool);
  Tensors leaves;
  for (const char* name : {"query", "key", "value", "input", "weight", "bias"}) {
    if (auto* own = call.backward ? find(name) : nullptr)
      leaves.push_back(own->tensor = own->tensor.detach().requires_grad_());
  }
  if (call.find(workload::kMaskGradient) != nullptr) {
    auto& mask = input("attn_mask").tensor;
    leaves.push_back(mask = mask.detach().requires_grad_());
  }
  for (const auto& own : inputs_) {
    if (own.is_written) written.push_back(own.tensor);
  }
  const auto bound = arguments(&Input::tensor, ctx.device());
  const auto caller = caller_of(schema);
  if (call.backward) {
    const Tensors incoming = {input(workload::kGradient).tensor};
    return {[=, output = caller(bound).at(0)] {
      return gradients_of({output}, leaves, incoming, /*differentiable=*/false,
                          /*keeps_graph=*/true);
    }};
  }
  std::vector<size_t> unasked;
  for (size_t i = 0; i < schema.returns().size(); ++i) {
    if (!asks_for(i)) unasked.push_back(i);
  }
  return {[=] {
            auto results = caller(bound);
            for (const size_t i : unasked) results.at(i).reset();
            return results.empty() ? written : results;
          },
          std::move(restorable)};
}

ops::Reference Replay::solve(at::ScalarType dtype, std::vector<Array> tiles, const Shape& output,
                             const std::function<void(ops::Reference&)>& reference,
                             ops::Library library, const Array* incoming) const {
  using ops::Library;
  // For each element, a reference keeps a value, a gradient and the sums that make them.
  constexpr int64_t kBytesPerElement = 200;
  constexpr int64_t kLeastOfNote = int64_t{1} << 22U;
  int64_t elements = c10::multiply_integers(output);
  for (const auto& tile : tiles) elements += tile.size();
  // Each device's worker comes to the same call at about the same time.
  const auto& backend = ctx.backend_info();
  const int64_t shares = 1 + (backend.logical_devices ? 1 : std::ssize(backend.devices));
  if (elements > kLeastOfNote && elements * kBytesPerElement > available_memory() / shares)
    throw Unchecked("its reference does not fit in the host's memory", false);

  const bool may_use_tf32 =
      library == Library::kAttention ? dtype != at::kDouble : dtype == at::kFloat;
  const bool tf32 = library == Library::kDnn ? settings.tf32_convolutions : settings.tf32_products;
  ops::Reference r{.format = format_of(dtype),
                   .accumulator = accumulator_of(dtype),
                   .backward = incoming != nullptr,
                   .tf32 = library != Library::kNone && may_use_tf32 && tf32,
                   .reduced = settings.reduced_precision_reductions && c10::elementSize(dtype) == 2,
                   .inputs = std::move(tiles),
                   .incoming = incoming == nullptr ? Array(output) : *incoming,
                   .output = Expected(output)};
  TORCH_CHECK(r.incoming.shape == output, "the gradient does not have the shape of the output");
  for (const auto& tile : r.inputs) r.gradients.emplace_back(tile.shape);
  reference(r);
  return r;
}

void Replay::expect(const std::string& name, const at::Tensor& actual, const Shape& shape,
                    Expected tile) const {
  if (!actual.defined() || actual.sizes() != shape) {
    ctx.expect(name, false,
               actual.defined()
                   ? fmt::format("expected shape {}, actual {}", shape, actual.sizes().vec())
                   : "the tensor is undefined");
    return;
  }
  expect_tile(ctx, name, actual, std::move(tile));
}

double as_element(double number, at::ScalarType dtype) {
  if (dtype == at::kBool) return number == 0 ? 0 : 1;
  return at::isFloatingType(dtype) ? number : std::trunc(number);
}

void expect_tile(Context& ctx, const std::string& name, const at::Tensor& actual, Expected tile) {
  if (actual.is_floating_point()) {
    for (auto& x : tile.values) x = ops::stored(x, format_of(actual.scalar_type()));
  }
  const auto found = compare_repeated(on_host(actual), tile);
  if (!found.is_decided) return;
  ctx.expect_within(name, found);
  auto* recording = Recording::active();
  if (recording == nullptr || std::ssize(found.worst) != actual.dim()) return;
  const auto& expected = repeated_at(tile, found.worst);
  const auto element = fmt::format("{{}}[({}{})].item()", fmt::join(found.worst, ", "),
                                   actual.dim() == 1 ? "," : "");
  recording->add_check(
      name, actual,
      std::isfinite(expected.value)
          ? fmt::format("abs({} - {}) <= {}", element, python_text::number(expected.value),
                        python_text::number(expected.error))
          : fmt::format("not abs({}) < inf", element),
      found.mismatch.empty());
}

}  // namespace assay::replay
