#include "harness/oracle/optimizer_reference.h"

#include <algorithm>

namespace assay::reference {
namespace {

/// The options and what follows from them, as a kernel may compute them: in its accumulator.
struct Coefficients {
  Coefficients(const OptimizerOptions& o, double step, const Format& format)
      : lr(constant(o.lr, format)),
        decay(constant(o.weight_decay, format)),
        eps(constant(o.eps, format)),
        beta1(constant(o.beta1, format)),
        beta2(constant(o.beta2, format)),
        momentum(constant(o.momentum, format)),
        undamped(1 - constant(o.dampening, format)),
        adam_rate(lr / (1 - pow(beta1, step))),
        adam_correction(sqrt(1 - pow(beta2, step))),
        adagrad_rate(lr / (1 + ((step - 1) * constant(o.lr_decay, format)))) {}

  Approx lr, decay, eps, beta1, beta2, momentum, undamped, adam_rate, adam_correction, adagrad_rate;
};

Approx adam_update(const Coefficients& c, const Approx& gradient, Approx& mean, Approx& square,
                   Approx* largest_square) {
  mean = either((c.beta1 * mean) + ((1 - c.beta1) * gradient),
                mean + ((1 - c.beta1) * (gradient - mean)));
  square = (c.beta2 * square) + ((1 - c.beta2) * gradient * gradient);
  if (largest_square != nullptr) *largest_square = max(*largest_square, square);
  return c.adam_rate *
         (mean / ((sqrt(largest_square == nullptr ? square : *largest_square) / c.adam_correction) +
                  c.eps));
}

Approx sgd_update(const Coefficients& c, const Approx& gradient, Approx* buffer, bool first,
                  bool nesterov) {
  if (buffer == nullptr) return c.lr * gradient;
  *buffer = first ? gradient : (c.momentum * *buffer) + (c.undamped * gradient);
  return c.lr * (nesterov ? gradient + (c.momentum * *buffer) : *buffer);
}

Approx adagrad_update(const Coefficients& c, const Approx& gradient, Approx& sum) {
  sum = sum + (gradient * gradient);
  return c.adagrad_rate * (gradient / (sqrt(sum) + c.eps));
}

/// Takes one element at a time, so that a huge tensor needs no second copy.
class Norm {
 public:
  Norm(double type, at::ScalarType dtype)
      : type_(type), dtype_(dtype), sum_(accumulator_of(dtype)) {}

  void add(Approx element) {
    element.format = &accumulator_of(dtype_);
    if (std::isinf(type_)) {
      largest_ = max(largest_, abs(element));
    } else {
      sum_ += type_ == 1 ? abs(element) : element * element;
    }
  }

  [[nodiscard]] Approx result() const {
    if (std::isinf(type_)) return {largest_.value, largest_.error, &format_of(dtype_)};
    return (type_ == 1 ? sum_.total() : sqrt(sum_.total())).rounded(format_of(dtype_));
  }

 private:
  double type_;
  at::ScalarType dtype_;
  Sum sum_;
  Approx largest_;
};

}  // namespace

Operands optimizer_step(const OptimizerOptions& options, Operands before, double step,
                        at::ScalarType dtype) {
  const Coefficients c(options, step, accumulator_of(dtype));
  const auto gradients = std::move(before.extract("gradient").mapped());
  auto& parameters = before.at("parameter");
  std::vector<Expected*> moments;
  for (const auto& name : options.moments()) moments.push_back(&before.at(name));

  for (int64_t i = 0; i < parameters.size(); ++i) {
    const auto moment = [&](size_t which) {
      return which < moments.size() ? &(*moments[which])[i] : nullptr;
    };
    auto& parameter = parameters[i];
    auto gradient = options.maximize ? -gradients[i] : gradients[i];
    if (options.weight_decay != 0 && options.algorithm == Algorithm::kAdamW) {
      parameter = parameter * (1 - (c.lr * c.decay));
    } else if (options.weight_decay != 0) {
      gradient = gradient + (c.decay * parameter);
    }
    if (options.algorithm == Algorithm::kSgd) {
      parameter = parameter - sgd_update(c, gradient, moment(0), step == 1, options.nesterov);
    } else if (options.algorithm == Algorithm::kAdagrad) {
      parameter = parameter - adagrad_update(c, gradient, (*moments.at(0))[i]);
    } else {
      parameter =
          parameter - adam_update(c, gradient, (*moments.at(0))[i], (*moments.at(1))[i], moment(2));
    }
  }
  return before;
}

Approx total_norm(const Tensors& gradients, double norm_type) {
  TORCH_CHECK(norm_type == 1 || norm_type == 2 || std::isinf(norm_type),
              "the reference has no norm of type ", norm_type);
  if (gradients.empty()) return 0;
  constexpr int64_t kPiece = 1 << 20;
  Norm total(norm_type, gradients.front().scalar_type());
  for (const auto& gradient : gradients) {
    Norm norm(norm_type, gradient.scalar_type());
    for (const auto& piece : gradient.detach().flatten().split(kPiece)) {
      for (const double value : to_array(piece).values) norm.add(value);
    }
    total.add(norm.result());
  }
  return total.result();
}

Expected clipped_by_norm(const Expected& gradient, const Approx& norm, double max_norm) {
  const auto factor = min(max_norm / (norm + 1e-6), 1);
  // A factor of exactly 1 must change nothing.
  if (factor.value == 1 && factor.error == 0) return gradient;
  return gradient.map([&](const Approx& element) { return element * factor; });
}

Expected clipped_by_value(const at::Tensor& gradient, double max_value) {
  const double limit = format_of(gradient.scalar_type()).round(max_value);
  return exactly(
      to_array(gradient).map([&](double value) { return std::clamp(value, -limit, limit); }));
}

}  // namespace assay::reference
