// Operators that work element by element: in place, with `out`, or over lists of tensors.
#include <ATen/ExpandUtils.h>

#include "fixtures/operators/formulas.h"
#include "suites/workload/binding.h"
#include "suites/workload/checkers.h"

namespace assay::replay {
namespace {

using ops::Domain;

constexpr int64_t kPointsPerCall = 1 << 16;
constexpr int64_t kLeastPoints = 1 << 10;

/// The first arguments in the order of the schema. One that it lacks is 1, and None is NaN.
using Arguments = std::array<Approx, 4>;

/// What a predicate looks for, and drawn values would never have.
enum class Rare : uint8_t { kNothing, kNan, kEqualOperands };

struct Formula {
  std::function<Approx(const Arguments&)> at;
  std::array<Domain, 4> domains{};
  size_t reads = 4;       ///< How many arguments.
  bool converts = false;  ///< It only selects or copies, so its operands keep their own formats.
  Rare rare = Rare::kNothing;
};

Approx scaled(const Approx& x, const Approx& factor) { return factor.value == 1 ? x : x * factor; }

Formula selecting(size_t reads, std::function<Approx(const Arguments&)> at) {
  return {std::move(at), {}, reads, true};
}

Formula always(double value) {
  return selecting(0, [=](const Arguments& /*none*/) { return value; });
}

/// A number may be rounded to the tensor's dtype first, or not.
Formula comparing(const std::function<bool(double, double)>& holds) {
  return {[=](const Arguments& p) {
            const auto other = p[1].format == nullptr ? constant(p[1].value, *p[0].format) : p[1];
            const double error = p[0].error + other.error;
            if (error > 0 && std::abs(p[0].value - other.value) <= error) return ops::undecided();
            return Approx(holds(p[0].value, other.value) ? 1 : 0);
          },
          {},
          2,
          false,
          Rare::kEqualOperands};
}

Formula logical(const std::function<bool(bool, bool)>& holds) {
  return selecting(
      2, [=](const Arguments& p) { return holds(p[0].value != 0, p[1].value != 0) ? 1.0 : 0.0; });
}

Approx clamped(const Arguments& p) {
  const auto above = std::isnan(p[1].value) ? p[0] : max(p[0], p[1]);
  return std::isnan(p[2].value) ? above : min(above, p[2]);
}

const std::map<std::string, Formula>& plain_formulas() {
  using P = const Arguments&;
  constexpr auto kAny = Domain::kAny;
  static const std::map<std::string, Formula> kAll = {
      {"add", {[](P p) { return p[0] + scaled(p[1], p[2]); }}},
      {"sub", {[](P p) { return p[0] - scaled(p[1], p[2]); }}},
      {"rsub", {[](P p) { return p[1] - scaled(p[0], p[2]); }}},
      {"mul", {[](P p) { return p[0] * p[1]; }}},
      {"div", {[](P p) { return p[0] / p[1]; }, {kAny, Domain::kAwayFromZero}, 2}},
      {"addcmul", {[](P p) { return p[0] + (p[1] * p[3] * p[2]); }}},
      {"addcdiv",
       {[](P p) { return p[0] + (p[1] * p[3] / p[2]); }, {kAny, kAny, Domain::kAwayFromZero}}},
      {"lerp", {[](P p) { return ops::interpolated(p[0], p[1], p[2]).value; }}},
      {"tanh_backward", {[](P p) { return ops::chained(p[0], 1 - (p[1] * p[1])); }}},
      {"sigmoid_backward", {[](P p) { return ops::chained(p[0], p[1] * (1 - p[1])); }}},
      {"native_dropout_backward", {[](P p) { return p[1].value == 0 ? 0 : p[0] * p[2]; }}},
      {"leaky_relu", {[](P p) { return p[0].value > 0 ? p[0] : p[0] * p[1]; }, {}, 2}},
      {"leaky_relu_backward", {[](P p) { return p[1].value > 0 ? p[0] : p[0] * p[2]; }, {}, 3}},
      {"threshold_backward", selecting(3, [](P p) { return p[1].value <= p[2].value ? 0 : p[0]; })},
      {"where", selecting(3, [](P p) { return p[0].value != 0 ? p[1] : p[2]; })},
      {"masked_fill", selecting(3, [](P p) { return p[1].value != 0 ? p[2] : p[0]; })},
      {"clamp", selecting(3, clamped)},
      {"clamp_min", selecting(2, [](P p) { return max(p[0], p[1]); })},
      {"clamp_max", selecting(2, [](P p) { return min(p[0], p[1]); })},
      {"maximum", selecting(2, [](P p) { return max(p[0], p[1]); })},
      {"minimum", selecting(2, [](P p) { return min(p[0], p[1]); })},
      {"clone", selecting(1, [](P p) { return p[0]; })},
      {"_to_copy", selecting(1, [](P p) { return p[0]; })},
      {"copy", selecting(2, [](P p) { return p[1]; })},
      {"fill", selecting(2, [](P p) { return p[1]; })},
      {"isnan", {[](P p) { return std::isnan(p[0].value) ? 1.0 : 0.0; }, {}, 1, true, Rare::kNan}},
      {"eq", comparing(std::equal_to())},
      {"ne", comparing(std::not_equal_to())},
      {"lt", comparing(std::less())},
      {"le", comparing(std::less_equal())},
      {"gt", comparing(std::greater())},
      {"ge", comparing(std::greater_equal())},
      {"logical_and", logical(std::logical_and())},
      {"logical_or", logical(std::logical_or())},
      {"logical_not", logical([](bool x, bool /*none*/) { return !x; })},
  };
  return kAll;
}

Formula power(Replay& replay) {
  const auto n = replay.find_number("exponent");
  if (!n)
    return {
        [](const Arguments& p) { return ops::raised(p[0], p[1]).value; }, {Domain::kPositive}, 2};
  if (*n == 1) return selecting(1, [](const Arguments& p) { return p[0]; });
  return {[n = *n](const Arguments& p) { return ops::to_the_power(p[0], n).value; },
          {*n == 2 || *n == 3 ? Domain::kAny : Domain::kPositive},
          1};
}

/// Of a function of one tensor, or of its backward kernel.
Formula of_one_tensor(Replay& replay, const std::string& name) {
  constexpr std::string_view kBackward = "_backward";
  const bool backward = name.ends_with(kBackward);
  const auto function = backward ? name.substr(0, name.size() - kBackward.size()) : name;
  ops::UnaryFormula own{
      Domain::kAny, replay.word("approximate") == "tanh" ? ops::gelu_by_tanh : ops::gelu_by_erf};
  if (function != "gelu") {
    const auto& declared = replay.schema.arguments();
    const auto inputs = std::ranges::count(declared, false, &c10::Argument::is_out);
    covers(ops::unary_formulas().contains(function) && inputs == (backward ? 2 : 1) &&
           (!backward || declared[1].name() == "self"));
    own = ops::unary_formulas().at(function);
  }
  if (!backward) return {[=](const Arguments& p) { return own.at(p[0]).value; }, {own.domain}, 1};
  return {[=](const Arguments& p) {
            const auto slope = own.at(p[1]);
            return ops::chained(p[0], slope.by[0], slope.gain);
          },
          {Domain::kAny, own.domain},
          2};
}

Formula formula_of(Replay& replay) {
  constexpr std::string_view kForeach = "_foreach_";
  constexpr std::string_view kBitwise = "bitwise_";
  auto name = replay.call.name();
  if (name.starts_with(kForeach)) name.erase(0, kForeach.size());
  if (name.ends_with('_')) name.pop_back();
  if (name.starts_with(kBitwise) && replay.result_dtype() == at::kBool)
    name.replace(0, kBitwise.size(), "logical_");
  const auto is_a = [&](const std::string& factory) {
    return name == factory || name == factory + "_like" || name == "new_" + factory;
  };
  if (name == "zero" || is_a("zeros")) return always(0);
  if (is_a("ones")) return always(1);
  if (is_a("full")) return always(replay.number("fill_value"));
  if (name == "scalar_tensor") return always(replay.number("s"));
  if (name == "pow") return power(replay);
  covers(replay.word("rounding_mode").empty());
  const auto found = plain_formulas().find(name);
  return found == plain_formulas().end() ? of_one_tensor(replay, name) : found->second;
}

/// One result of the call: the only one, or one member of a list.
struct Member {
  std::array<Input*, 4> tensors{};
  std::array<double, 4> numbers{1, 1, 1, 1};
  Shape shape;
  Shape period;
};

Member member_of(Replay& replay, const Formula& formula, size_t index) {
  Member member;
  const auto& declared = replay.schema.arguments();
  for (size_t k = 0; k < std::min(formula.reads, declared.size()) && !declared[k].is_out(); ++k) {
    const auto& name = declared[k].name();
    const auto* argument = replay.call.find(name);
    // The members of this tensor would go one to each result.
    covers(name != "scalars" || argument == nullptr || !argument->tensor);
    const workload::Value* value = argument;
    if (argument != nullptr && argument->list) {
      covers(index < argument->list->size());
      value = &(*argument->list)[index];
    }
    if (value != nullptr && value->tensor) {
      member.tensors.at(k) = &replay.input_of(*value->tensor);
      member.shape = at::infer_size(member.shape, value->tensor->shape);
    } else {
      member.numbers.at(k) =
          (value == nullptr ? replay.find_number(name) : number_in(*value)).value_or(NAN);
    }
  }
  return member;
}

void plant(Replay& replay, const Member& member, Rare rare) {
  constexpr int64_t kEvery = 5;
  auto* first = member.tensors[0];
  const auto* second = member.tensors[1];
  if (first == nullptr || !first->is_floating() || first->values().shape != member.period) return;
  auto values = first->values();
  for (int64_t i = 0; i < values.size(); i += kEvery) {
    values[i] = rare == Rare::kNan  ? NAN
                : second == nullptr ? member.numbers[1]
                                    : repeated_at(second->values(), position_of(i, values.shape));
  }
  replay.fill(*first, std::move(values));
}

/// The dtype in which the kernel computes. Tensors without dimensions do not promote others.
const Format& working_format(const Member& member, at::ScalarType result) {
  std::array<std::optional<at::ScalarType>, 2> promoted;
  for (const auto* input : member.tensors) {
    if (input == nullptr || !input->is_floating()) continue;
    auto& own = promoted.at(input->shape().empty() ? 1 : 0);
    own = at::promoteTypes(own.value_or(input->dtype), input->dtype);
  }
  return format_of(promoted[0].value_or(
      promoted[1].value_or(at::isFloatingType(result) ? result : at::kDouble)));
}

/// An integer that does not fit may wrap around or saturate.
Approx as_integer(const Approx& x, at::ScalarType dtype, bool converts) {
  if (!std::isfinite(x.error)) return x;
  if (dtype == at::kBool) return x.value == 0 ? 0 : 1;
  const double limit =
      std::ldexp(1, std::min(52, (8 * static_cast<int>(c10::elementSize(dtype))) - 1));
  const bool fits = x.value < limit && x.value > (dtype == at::kByte ? -1 : -limit);
  return fits && (converts || x.value == std::trunc(x.value)) ? std::trunc(x.value)
                                                              : ops::undecided();
}

Expected evaluated(const Formula& formula, const Member& member, at::ScalarType dtype) {
  const auto& format = working_format(member, dtype);
  Expected expected(member.period);
  Shape position(member.period.size());
  for (int64_t i = 0; i < expected.size(); ++i, advance(position, member.period)) {
    Arguments point;
    for (size_t k = 0; k < point.size(); ++k) {
      const auto* input = member.tensors.at(k);
      const double value =
          input == nullptr ? member.numbers.at(k) : repeated_at(input->values(), position);
      point.at(k) = input == nullptr || formula.converts ? value : constant(value, format);
    }
    if (point[0].format == nullptr && !formula.converts && member.tensors[1] == nullptr)
      point[0] = constant(point[0].value, format);
    const auto result = formula.at(point);
    expected[i] = at::isFloatingType(dtype) ? result : as_integer(result, dtype, formula.converts);
  }
  return expected;
}

}  // namespace

Verification check_pointwise(Replay& replay) {
  const auto formula = formula_of(replay);
  const bool over_lists = replay.call.name().starts_with("_foreach_");
  const auto* listed = replay.call.find(
      replay.call.find("exponent") != nullptr && replay.find_number("self") ? "exponent" : "self");
  covers(!over_lists || (listed != nullptr && listed->list));
  const size_t count = over_lists && listed != nullptr && listed->list ? listed->list->size() : 1;
  const int64_t points = std::max(kLeastPoints, kPointsPerCall / static_cast<int64_t>(count + 1));

  std::vector<Member> members;
  for (size_t index = 0; index < count; ++index) {
    auto& member = members.emplace_back(member_of(replay, formula, index));
    if (formula.reads == 0) {
      const auto* own = over_lists ? replay.inputs(listed->name)[index] : nullptr;
      member.shape = own == nullptr ? replay.result_shape() : own->shape();
    }
    member.period =
        formula.reads == 0 ? period_within(member.shape, 1) : replay.period(member.shape, points);
    for (size_t k = 0; k < member.tensors.size(); ++k) {
      auto* input = member.tensors.at(k);
      // One tensor may go with every member of a list, and then has no dimensions.
      if (input != nullptr && !input->tile)
        replay.draw(*input, member.period, formula.domains.at(k));
    }
    if (formula.rare != Rare::kNothing) plant(replay, member, formula.rare);
  }
  return [=, &replay](const Tensors& results) {
    for (size_t index = 0; index < count; ++index) {
      std::optional<Context::Part> part;
      if (over_lists) part.emplace(replay.ctx, fmt::format("tensor {}", index));
      const auto& result = results.at(index);
      replay.expect("output", result, members[index].shape,
                    evaluated(formula, members[index], result.scalar_type()));
    }
  };
}

}  // namespace assay::replay
