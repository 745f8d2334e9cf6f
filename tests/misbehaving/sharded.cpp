// Subgroups, and a workload of which no rank keeps a whole parameter.
#include "fixtures/checks/step_checks.h"
#include "harness/worker/api/case.h"

namespace assay {
namespace {

std::vector<int> members_of(Context& ctx, const Communicator& group) {
  const auto ranks = to_array(group.stack(at::full({}, ctx.rank(), at::kFloat).to(ctx.device())));
  return {ranks.values.begin(), ranks.values.end()};
}

void subgroups(Context& ctx) {
  const auto* last = ctx.subgroup({ctx.world_size() - 1});
  ctx.expect_equal("is a member", last != nullptr, ctx.rank() + 1 == ctx.world_size());
  const auto* ends = ctx.subgroup({0, ctx.world_size() - 1});
  if (ends != nullptr)
    ctx.expect_equal("members", members_of(ctx, *ends), {0, ctx.world_size() - 1});
  ctx.expect_error("a repeated rank", [&] { ctx.subgroup({0, 0}); }, "different ranks");
  ctx.expect_error("too many ranks", [&] { ctx.mesh({ctx.world_size(), 2}); }, "does not have");
}
ASSAY_CASE(sharded, subgroups)
    .run_if({.min_devices = 2, .rank_per_device = true, .collective = "any"})
    .by_name_only();

void mesh(Context& ctx) {
  const auto groups = ctx.mesh({2, 3});
  const int row = ctx.rank() / 3;
  const int column = ctx.rank() % 3;
  ctx.expect_equal("coordinates", std::pair(groups.at(0).rank(), groups.at(1).rank()),
                   {row, column});
  ctx.expect_equal("column", members_of(ctx, groups[0]), {column, column + 3});
  ctx.expect_equal("row", members_of(ctx, groups[1]), {3 * row, (3 * row) + 1, (3 * row) + 2});
}
ASSAY_CASE(sharded, mesh).run_if({.ranks = 6, .collective = "any"}).by_name_only();

enum class Flaw : uint8_t { kNone, kReplicasNotAveraged, kOneShardNotUpdated };

/// On a mesh of 2 replicas by 2 shards, each rank keeps half of the rows of every parameter.
class ShardedWorkload final : public Workload {
 public:
  ShardedWorkload(Context& ctx, const Problem& problem, Flaw flaw)
      : ctx_(&ctx),
        problem_(&problem),
        flaw_(flaw),
        mesh_(ctx.mesh({2, 2})),
        optimizer_(own_halves(), {.algorithm = Algorithm::kAdam, .lr = 0.1}) {}

  at::Tensor backward() override {
    const auto whole = gathered(optimizer_.parameters());
    auto next = whole.begin();
    const auto network = problem_->model.network->replicate(
        [&](const at::Tensor& /*first*/) { return (next++)->requires_grad_(); }, nullptr);
    const auto own = problem_->samples.rows(ctx_->rank(), 1);
    auto loss = problem_->model.step(Stage::kFit, (*network)(own.inputs.to(ctx_->device())),
                                     own.targets.to(ctx_->device()));
    (loss / 4).backward();
    for (size_t i = 0; i < whole.size(); ++i) {
      mesh_[1].all_reduce(whole[i].grad()).wait();
      const auto half = half_of(whole[i].grad());
      if (flaw_ != Flaw::kReplicasNotAveraged) mesh_[0].all_reduce(half).wait();
      optimizer_.parameters()[i].mutable_grad() = half;
    }
    return loss;
  }

  void update() override {
    if (flaw_ == Flaw::kOneShardNotUpdated && mesh_[1].rank() == 1) return;
    optimizer_.step();
  }

  NamedTensors parameters() override {
    auto named = problem_->model.network->named_parameters();
    for (size_t i = 0; const auto& tensor : gathered(optimizer_.parameters()))
      named[i++].second = tensor;
    return named;
  }

  Tensors gradients() override { return gathered(gradient_slots(optimizer_.parameters())); }

  OptimizerState optimizer_state() override {
    auto state = optimizer_.state();
    state.parameters = gathered(state.parameters);
    for (auto& own : state.states) {
      for (const auto& name : state.options.moments()) own[name] = gathered({own[name]}).front();
    }
    return state;
  }

  [[nodiscard]] Precision precision() const override { return Precision::k32True; }
  const Communicator* communicator() override { return &ctx_->communicator(); }

 private:
  [[nodiscard]] at::Tensor half_of(const at::Tensor& whole) const {
    return whole.detach().chunk(2).at(static_cast<size_t>(mesh_[1].rank())).clone();
  }

  [[nodiscard]] Tensors own_halves() const {
    auto halves = problem_->model.network->parameters();
    for (auto& tensor : halves) tensor = half_of(tensor).to(ctx_->device());
    return halves;
  }

  [[nodiscard]] Tensors gathered(Tensors halves) const {
    for (auto& tensor : halves) tensor = mesh_[1].stack(tensor).flatten(0, 1).detach();
    return halves;
  }

  Context* ctx_;
  const Problem* problem_;
  Flaw flaw_;
  std::vector<Communicator> mesh_;
  Optimizer optimizer_;
};

void training(Context& ctx, Flaw flaw) {
  const auto problem = boring_problem(ctx.random(), 4);
  ShardedWorkload workload(ctx, problem, flaw);
  for (int step = 1; step <= 3; ++step) {
    SCOPED_TRACE(fmt::format("step {}", step));
    check_step(ctx, workload, problem, problem.samples, {.single_device = true});
  }
}
ASSAY_CASE(sharded, training)
    .over(Axis<Flaw>("flaw", {{"none", Flaw::kNone},
                              {"not_averaged", Flaw::kReplicasNotAveraged},
                              {"not_updated", Flaw::kOneShardNotUpdated}}))
    .run_if({.ranks = 4, .collective = "any"})
    .by_name_only();

}  // namespace
}  // namespace assay
