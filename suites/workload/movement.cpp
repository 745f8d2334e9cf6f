// Operators that join, split or pad tensors. Each part of a result is checked as a view of it.
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

constexpr int64_t kMovedPerCall = 1 << 16;
constexpr int64_t kLargestTriangle = 1 << 24;
constexpr double kLongestVector = 64;
constexpr int64_t kLeastMoved = 1 << 10;

std::vector<Input*> drawn(Replay& replay, const char* name) {
  auto inputs = replay.inputs(name);
  covers(!inputs.empty() && !contains(inputs, nullptr));
  const int64_t budget = std::max(kLeastMoved, kMovedPerCall / std::ssize(inputs));
  for (auto* input : inputs) {
    if (!input->tile) replay.draw(*input, replay.period(input->shape(), budget));
  }
  return inputs;
}

/// `part` must be the input from `start` on along `dim`.
void expect_part(const Replay& replay, const std::string& which, const at::Tensor& part,
                 const Input& input, size_t dim = 0, int64_t start = 0) {
  auto period = input.values().shape;
  auto shape = input.shape();
  if (part.dim() == std::ssize(shape) && !shape.empty()) {
    shape[dim] = std::min(part.size(static_cast<int64_t>(dim)), shape[dim] - start);
    period[dim] = std::min(period[dim], shape[dim]);
  }
  const auto during = replay.ctx.during(which);
  replay.expect("output", part, shape, exactly(window_of(input.values(), period, dim, start)));
}

void expect_padding(const Replay& replay, const at::Tensor& part, double value = 0) {
  if (part.numel() == 0) return;
  const auto during = replay.ctx.during("the padding");
  replay.expect(
      "output", part, part.sizes().vec(),
      Expected(Shape(static_cast<size_t>(part.dim()), 1), as_element(value, part.scalar_type())));
}

Verification check_joining(Replay& replay) {
  const auto inputs = drawn(replay, "tensors");
  return [=, &replay](const Tensors& results) {
    const int64_t dim = replay.integer("dim");
    for (int64_t next = 0, index = 0; const auto* input : inputs) {
      const auto which = fmt::format("the part from tensor {}", index++);
      if (replay.call.name() == "stack") {
        expect_part(replay, which, results.at(0).select(dim, next++), *input);
      } else if (input->spec->elements() > 0) {
        expect_part(replay, which, results.at(0).narrow(dim, next, input->size(dim)), *input);
        next += input->size(dim);
      }
    }
  };
}

Verification check_splitting(Replay& replay) {
  const auto* input = drawn(replay, "self").front();
  return [=, &replay](const Tensors& results) {
    const size_t dim = input->wrapped(replay.integer("dim"));
    const auto sizes = replay.integers("split_sizes");
    int64_t start = 0;
    for (size_t i = 0; i < sizes.size(); start += sizes[i++])
      expect_part(replay, fmt::format("tensor {}", i), results.at(i), *input, dim, start);
  };
}

/// FSDP2's. Row `n` has chunk `n` of each tensor, and zeros where a chunk is short.
Verification check_joining_of_chunks(Replay& replay) {
  const auto inputs = drawn(replay, "tensors");
  const int64_t chunks = replay.integer("num_chunks");
  covers(replay.integer("dim") == 0 && chunks > 0);
  return [=, &replay](const Tensors& results) {
    for (int64_t column = 0, index = 0; const auto* input : inputs) {
      auto shape = input->shape();
      const int64_t rows = shape.at(0) = (input->size(0) + chunks - 1) / chunks;
      const int64_t width = c10::multiply_integers(shape);
      for (int64_t n = 0; n < chunks; ++n) {
        const auto chunk = results.at(0)[n].narrow(0, column, width).view(shape);
        const int64_t filled = std::clamp<int64_t>(input->size(0) - (n * rows), 0, rows);
        if (filled > 0)
          expect_part(replay, fmt::format("chunk {} of tensor {}", n, index),
                      chunk.narrow(0, 0, filled), *input, 0, n * rows);
        expect_padding(replay, chunk.slice(0, filled));
      }
      column += width;
      ++index;
    }
  };
}

/// Of `select` and `slice`.
Verification check_gradient_of_a_view(Replay& replay) {
  const auto* incoming = drawn(replay, "grad_output").front();
  const bool selects = replay.call.name() == "select_backward";
  return [=, &replay](const Tensors& results) {
    const auto& whole = results.at(0);
    const int64_t dim = replay.integer("dim");
    const int64_t size = whole.size(dim);
    const int64_t step = selects ? 1 : replay.integer("step");
    const int64_t given = replay.integer(selects ? "index" : "start");
    const int64_t start = std::clamp<int64_t>(given < 0 ? given + size : given, 0, size);
    const auto part =
        selects ? whole.select(dim, start) : whole.slice(dim, start, replay.integer("end"), step);
    expect_part(replay, "the part from the gradient", part, *incoming);
    const int64_t count = selects ? 1 : part.size(dim);
    const int64_t end = count == 0 ? start : start + ((count - 1) * step) + 1;
    expect_padding(replay, whole.slice(dim, 0, start));
    expect_padding(replay, whole.slice(dim, end));
    for (int64_t skipped = 1; skipped < step && count > 1; ++skipped)
      expect_padding(replay, whole.slice(dim, start + skipped, end, step));
  };
}

Verification check_padding(Replay& replay) {
  const auto pads = replay.integers("pad");
  covers(std::ranges::all_of(pads, [](int64_t pad) { return pad >= 0; }));
  const auto* input = drawn(replay, "self").front();
  return [=, &replay](const Tensors& results) {
    auto inside = results.at(0);
    for (int64_t dim = -1; -2 * dim <= std::ssize(pads); --dim) {
      const int64_t before = pads[static_cast<size_t>((-2 * dim) - 2)];
      expect_padding(replay, inside.slice(dim, 0, before), replay.number("value"));
      expect_padding(replay, inside.slice(dim, before + input->size(dim)), replay.number("value"));
      inside = inside.narrow(dim, before, input->size(dim));
    }
    expect_part(replay, "the part from the input", inside, *input);
  };
}

/// `tril` and `triu`.
Verification check_triangle(Replay& replay) {
  auto& input = replay.input("self");
  covers(input.shape().size() >= 2);
  const int64_t rows = input.size(-2);
  const int64_t columns = input.size(-1);
  covers(rows * columns <= kLargestTriangle);
  auto period = replay.period({input.shape().begin(), input.shape().end() - 2},
                              kMovedPerCall / ((rows * columns) + 1));
  period.insert(period.end(), {rows, columns});
  replay.draw(input, period);
  return [=, &replay, &input](const Tensors& results) {
    const int64_t side = replay.call.name().starts_with("tril") ? 1 : -1;
    const int64_t diagonal = replay.integer("diagonal");
    auto expected = exactly(input.values());
    for (int64_t i = 0; i < expected.size(); ++i) {
      if (side * ((i % columns) - (i / columns % rows)) > side * diagonal) expected[i] = 0;
    }
    replay.expect("output", results.at(0), input.shape(), std::move(expected));
  };
}

Verification check_range(Replay& replay) {
  const auto dtype = replay.result_dtype();
  const auto& shape = replay.result_shape();
  covers(shape.size() == 1 &&
         (at::isFloatingType(dtype) || dtype == at::kLong || dtype == at::kInt));
  return [=, &replay](const Tensors& results) {
    const auto& format = accumulator_of(at::isFloatingType(dtype) ? dtype : at::kDouble);
    const auto start = constant(replay.find_number("start").value_or(0), format);
    const auto step = constant(replay.find_number("step").value_or(1), format);
    Expected expected(shape);
    for (int64_t i = 0; i < expected.size(); ++i) {
      const auto x = start + (step * static_cast<double>(i));
      // A vector kernel rounds its first element, and adds to that.
      const double first = std::abs(x.value) + (kLongestVector * std::abs(step.value));
      expected[i] = {x.value,
                     at::isFloatingType(dtype) ? x.error + (format_of(dtype).roundoff * first) : 0};
    }
    replay.expect("output", results.at(0), shape, std::move(expected));
  };
}

const CheckerRegistration kMovement({{"cat stack", check_joining},
                                     {"split_with_sizes_copy", check_splitting},
                                     {"_chunk_cat", check_joining_of_chunks},
                                     {"select_backward slice_backward", check_gradient_of_a_view},
                                     {"constant_pad_nd", check_padding},
                                     {"tril tril_ triu triu_", check_triangle},
                                     {"arange", check_range}});

}  // namespace
}  // namespace assay::replay
