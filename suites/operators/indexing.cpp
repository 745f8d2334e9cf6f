// Embeddings, and reading and writing by index. Indices repeat unless the result would be open.
#include "fixtures/operators/lanes.h"
#include "fixtures/operators/terms.h"

namespace assay::ops {
namespace {

constexpr int64_t kTableRows = 5;
const PartialRoundings kScattered = {PartialRoundings::kEveryTerm,
                                     {PartialRoundings::kEveryTerm, PartialRoundings::kEveryTerm}};

Problem embedding(const Setup& s) {
  const int64_t rows = s.b > 2000 ? 1 : kTableRows;
  const int64_t padding = s.is("padding_index") ? rows - 1 : -1;
  const bool by_frequency = s.is("by_frequency");
  const auto reference = [=](Reference& r) {
    std::vector<Sum> sums(r.inputs[0].values.size(), Sum(r.accumulator));
    for (int64_t out = 0; out < r.output.size(); ++out) {
      const int64_t row = r.index(1, out / s.c);
      const int64_t source = (row * s.c) + (out % s.c);
      r.output[out] = r.inputs[0][source];
      if (row != padding) sums[static_cast<size_t>(source)] += r.incoming[out];
    }
    for (int64_t i = 0; const auto& sum : sums) {
      const bool scaled = by_frequency && sum.count() > 0;
      r.gradients[0][i++] =
          scaled ? sum.total(r.accumulator, sum.count()) / static_cast<double>(sum.count())
                 : sum.total();
    }
  };
  Problem problem{"embedding",
                  {parameter("weight", {rows, s.c}),
                   indices("indices", {s.a, s.b}, rows, s.is("int32") ? at::kInt : at::kLong)},
                  {{"padding_idx", padding}, {"scale_grad_by_freq", by_frequency}},
                  {s.a, s.b, s.c},
                  reference};
  // These two give something other than the output's derivative.
  problem.twice = padding < 0 && !by_frequency;
  return problem;
}

void list_bags(Terms& terms, const Setup& s) {
  const auto& r = terms.reference();
  for (int64_t out = 0; out < s.a * s.c; ++out) {
    const int64_t first = out / s.c * s.b;
    const auto member = [&](int64_t i) {
      return Terms::Element{0, (r.index(1, i) * s.c) + (out % s.c)};
    };
    auto best = member(first);
    for (int64_t i = first; i < first + s.b; ++i) {
      if (s.is("weighted")) terms.add(out, member(i), {3, i});
      if (s.is("sum")) terms.add(out, member(i));
      if (s.is("mean")) terms.add(out, member(i), 1 / static_cast<double>(s.b));
      if (terms.value(member(i)) > terms.value(best) || std::isnan(terms.value(member(i))))
        best = member(i);
    }
    if (s.is("max")) terms.add(out, best);
  }
}

/// `a` bags of `b` rows each.
Problem embedding_bag(const Setup& s) {
  if (s.a == 0) return {};
  Problem problem{
      "embedding_bag",
      {parameter("weight", {kTableRows, s.c}), indices("indices", {s.a * s.b}, kTableRows),
       listed("offsets", {s.a}, at::kLong, [=](int64_t bag) { return bag * s.b; })},
      {{"mode", s.is("max")    ? 2
                : s.is("mean") ? 1
                               : 0}},
      {s.a, s.c},
      // A mean's sum, and each share of its gradient, may be rounded first.
      sum_of([=](Terms& terms) { list_bags(terms, s); },
             {s.is("mean") ? 1 : 0, {s.is("max") ? PartialRoundings::kEveryTerm : 0}, true})};
  if (s.is("weighted")) problem.operands.push_back({"per_sample_weights", {s.a * s.b}});
  return std::move(problem).once_differentiable();
}

/// A table, and a tensor whose lanes are longer or shorter, linked element by element.
struct Link {
  Lanes table;
  Lanes other;
  bool per_element;  ///< There is an index for every element, and not one for each place in a lane.

  Link(const Setup& s, int64_t length, bool each_element)
      : table(s), other({s.variant, s.a, s.b, length}), per_element(each_element) {}

  [[nodiscard]] Shape index_shape() const {
    return per_element ? other.shape : Shape{other.length};
  }

  /// Visits each element of the other tensor, with the table's element that operand 1 names for it.
  void each(const Reference& r, const std::function<void(int64_t, int64_t)>& visit) const {
    for (int64_t n = 0; n < other.count; ++n) {
      for (int64_t i = 0; i < other.length; ++i)
        visit(other.at(n, i), table.at(n, r.index(1, per_element ? other.at(n, i) : i)));
    }
  }
};

Problem read_by_index(const std::string& operation, const Setup& s, bool per_element) {
  const Link link(s, s.c + 2, per_element);
  const auto list = [=](Terms& terms) {
    link.each(terms.reference(), [&](int64_t out, int64_t source) { terms.add(out, {0, source}); });
  };
  const bool as_list = operation == "index.Tensor";
  Problem problem{operation,
                  {{"self", link.table.shape},
                   indices(as_list ? "indices0" : "index", link.index_shape(), s.c)},
                  {},
                  link.other.shape,
                  sum_of(list, kScattered),
                  {Form::kOut}};
  if (!as_list) problem.options["dim"] = link.table.dim;
  return problem;
}

Problem write_by_index(const std::string& operation, const Setup& s, const char* source,
                       bool per_element, bool adds) {
  const Link link(s, adds ? s.c + 2 : (s.c + 1) / 2, per_element);
  const auto list = [=](Terms& terms) {
    std::vector<bool> written(terms.reference().output.values.size());
    link.each(terms.reference(), [&](int64_t from, int64_t out) {
      terms.add(out, {2, from});
      written[static_cast<size_t>(out)] = !adds;
    });
    for (int64_t i = 0; i < std::ssize(written); ++i) {
      if (!written[static_cast<size_t>(i)]) terms.add(i, {0, i});
    }
  };
  const bool as_list = operation == "index_put";
  const char* name = as_list ? "indices0" : "index";
  const int64_t step = per_element ? std::max<int64_t>(link.other.step, 1) : 1;
  const auto backwards = [=](int64_t i) { return s.c - 1 - (2 * (i / step % link.other.length)); };
  return {operation,
          {{"self", link.table.shape},
           adds ? indices(name, link.index_shape(), s.c)
                : listed(name, link.index_shape(), at::kLong, backwards),
           {source, link.other.shape}},
          as_list ? Options{{"accumulate", adds}} : Options{{"dim", link.table.dim}},
          link.table.shape,
          sum_of(list, kScattered),
          as_list ? std::vector{Form::kInPlace} : std::vector{Form::kInPlace, Form::kOut}};
}

Setup along_first(const Setup& s) { return {"first", s.a, s.b, s.c}; }

/// The first and the last rows of the table are read, and some between them.
Problem large_embedding(const Setup& s) {
  const Shape tokens = {s.a, 37};
  auto chosen = indices("indices", tokens, s.b, s.is("int32") ? at::kInt : at::kLong);
  chosen.given = [=, draw = chosen.given](Random& random) {
    auto all = draw(random);
    all[0] = 0;
    all[1] = static_cast<double>(s.b - 1);
    return all;
  };
  return {"embedding",
          {parameter("weight", {s.b, s.c}), chosen},
          {},
          {s.a, tokens[1], s.c},
          by_position([=](Terms& terms, int64_t out, const Shape& at) {
            terms.add(out, {0, (terms.reference().index(1, out / s.c) * s.c) + at[2]});
          })};
}

const OperatorRegistration kEmbeddings({
    {"embedding",
     {"plain", "padding_index", "by_frequency", "int32"},
     {{"", "repeats", ""}, 1, false, {1, 7, 4096}, 1024},
     linear_values(),
     embedding},
    {"embedding_bag",
     {"sum", "mean", "max", "weighted"},
     {{"", "bag", ""}, 2},
     linear_values(),
     embedding_bag},
    {.name = "large_embedding",
     .variants = {"plain", "int32"},
     .sizes = {.own = {{"vocabulary", {2, 128256, 2}}}, .costly = true},
     .values = {Values::kOrdinary},
     .pose = large_embedding,
     .light = true,
     .layouts = {"contiguous"}},
});

const OperatorRegistration kIndexing(in_int64_too({
    {"index_select", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) { return read_by_index("index_select", s, false); }},
    {"gather", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) { return read_by_index("gather", s, true); }},
    {"index",
     {"plain"},
     brief_sizes(),
     selection_values(),
     [](const Setup& s) { return read_by_index("index.Tensor", along_first(s), false); }},
    {"scatter", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) { return write_by_index("scatter.src", s, "src", true, false); }},
    {"scatter_add", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) { return write_by_index("scatter_add", s, "src", true, true); }},
    {"index_add", dimensions(), brief_sizes(), selection_values(),
     [](const Setup& s) { return write_by_index("index_add", s, "source", false, true); }},
    {"index_put",
     {"replace", "accumulate"},
     brief_sizes(),
     selection_values(),
     [](const Setup& s) {
       return write_by_index("index_put", along_first(s), "values", false, s.is("accumulate"));
     }},
}));

}  // namespace
}  // namespace assay::ops
