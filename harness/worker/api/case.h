// Declares a case. docs/writing-a-case.md is the guide.
//
//   void by_norm(Context& ctx, StrategyKind strategy, Precision precision) { ... }
//   ASSAY_CASE(clipping, by_norm).over(strategies(), precisions()).run_if({.min_torch = "2.8"});
#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "harness/worker/api/context.h"
#include "harness/worker/api/registry.h"

namespace assay {

template <class... Parameters>
class CaseBuilder {
  template <class T>
  using Value = std::remove_cvref_t<T>;

 public:
  using Body = void (*)(Context&, Parameters...);
  template <class Result>
  using OfValues = Result (*)(Parameters...);

  CaseBuilder(const char* name, Body body) : body_(body) { family_.name = name; }

  /// One axis per parameter after the Context.
  CaseBuilder& over(const Axis<Value<Parameters>>&... axes) {
    family_.axes = {axes.info...};
    values_ = {axes.values...};
    return *this;
  }

  CaseBuilder& run_if(const Requirements& needs) {
    family_.needs += needs;
    return *this;
  }

  /// Requirements that follow from several values together. Call it after over().
  CaseBuilder& run_with(OfValues<Requirements> needs) {
    family_.further_needs = bind(needs);
    return *this;
  }

  /// Leaves out the combinations that make no sense. Call it after over().
  CaseBuilder& where(OfValues<bool> is_valid) {
    family_.is_valid = bind(is_valid);
    return *this;
  }

  CaseBuilder& from(Level level) { return set(&Family::level, level); }
  CaseBuilder& sampled(size_t crossed_axes = 0) { return set(&Family::crossed_axes, crossed_axes); }
  CaseBuilder& configuration_only() { return set(&Family::kind, CaseKind::kConfiguration); }
  CaseBuilder& reading() { return set(&Family::kind, CaseKind::kReading); }
  CaseBuilder& basic() { return set(&Family::basic, true); }
  CaseBuilder& by_name_only() { return set(&Family::by_name_only, true); }

  [[nodiscard]] Family build() const {
    auto family = family_;
    family.run = [body = body_, values = values_](Context& ctx, const Combination& combination) {
      call(body, values, combination, std::index_sequence_for<Parameters...>(), ctx);
    };
    return family;
  }

 private:
  using Values = std::tuple<std::vector<Value<Parameters>>...>;

  template <class Function, size_t... kAxes, class... Leading>
  static auto call(Function function, [[maybe_unused]] const Values& values,
                   [[maybe_unused]] const Combination& combination,
                   std::index_sequence<kAxes...> /*axes*/, Leading&... leading) {
    return function(leading..., std::get<kAxes>(values).at(combination.at(kAxes))...);
  }

  template <class Result>
  [[nodiscard]] std::function<Result(const Combination&)> bind(OfValues<Result> function) const {
    return [function, values = values_](const Combination& combination) {
      return call(function, values, combination, std::index_sequence_for<Parameters...>());
    };
  }

  template <class Member, class Setting>
  CaseBuilder& set(Member Family::* member, Setting setting) {
    family_.*member = setting;
    return *this;
  }

  Family family_;
  Body body_;
  Values values_;
};

template <class... Parameters>
CaseBuilder(const char*, void (*)(Context&, Parameters...)) -> CaseBuilder<Parameters...>;

struct CaseRegistration {
  template <class... Parameters>
  // NOLINTNEXTLINE(google-explicit-constructor): ASSAY_CASE ends in a chain of the builder's calls
  CaseRegistration(const CaseBuilder<Parameters...>& builder) {
    register_family(builder.build());
  }
};

}  // namespace assay

/// Registers the function `name` as the case `suite.name`.
#define ASSAY_CASE(suite, name) \
  const ::assay::CaseRegistration name##_registration = ::assay::CaseBuilder(#suite "." #name, name)
