#include "harness/supervisor/cluster/pair_rounds.h"

#include <algorithm>
#include <map>
#include <set>

#include "reports/base/text.h"

namespace assay {
namespace {

class PairSearch {
 public:
  PairSearch(size_t nodes, const PairTest& test) : nodes_(nodes), test_(test) {}

  FaultLocation play(int least_sweeps, int most_sweeps) {
    for (int sweeps = 0; sweeps < most_sweeps; ++sweeps) {
      if (sweeps >= least_sweeps && !bad_.empty() && !good_.empty()) break;
      if (!run(sweep())) break;
    }
    while (run(further_partners()) || run(retests())) {
    }
    std::map<size_t, int> losses;
    for (const auto& [a, b] : bad_) {
      if (good_.contains(a) && good_.contains(b)) found_.links.emplace_back(a, b);
      if (good_.contains(a) != good_.contains(b)) ++losses[good_.contains(a) ? b : a];
    }
    for (const auto& [node, count] : losses) {
      if (count >= kConfirmations) found_.nodes.push_back(node);
    }
    return found_;
  }

 private:
  static constexpr int kConfirmations = 2;

  /// The pairs of one round, which share no node.
  struct Round {
    std::vector<NodePair> pairs;
    std::set<size_t> busy;

    bool add(size_t a, size_t b) {
      if (busy.contains(a) || busy.contains(b)) return false;
      busy.insert({a, b});
      pairs.emplace_back(std::minmax(a, b));
      return true;
    }
  };

  [[nodiscard]] bool was_tried(size_t a, size_t b) const {
    return scores_.contains(std::minmax(a, b));
  }

  /// Neighbours first, since a ring of ranks uses their links.
  [[nodiscard]] Round sweep() const {
    constexpr size_t kFarthest = 64;
    Round round;
    for (size_t distance = 1; distance <= std::min(nodes_ / 2, kFarthest); ++distance) {
      for (size_t a = 0; a < nodes_; ++a) {
        if (const size_t b = (a + distance) % nodes_; !was_tried(a, b)) round.add(a, b);
      }
    }
    return round;
  }

  /// Each node that has only been in bad pairs meets a good one.
  [[nodiscard]] Round further_partners() const {
    std::map<size_t, int> confirmations;
    for (const auto& [a, b] : bad_) {
      if (!good_.contains(a)) confirmations[a] += good_.contains(b) ? 1 : 0;
      if (!good_.contains(b)) confirmations[b] += good_.contains(a) ? 1 : 0;
    }
    Round round;
    for (const auto& [suspect, count] : confirmations) {
      if (count >= kConfirmations) continue;
      for (const size_t partner : good_) {
        if (!was_tried(suspect, partner) && round.add(suspect, partner)) break;
      }
    }
    return round;
  }

  [[nodiscard]] Round retests() const {
    Round round;
    for (const auto& [a, b] : bad_) {
      if (good_.contains(a) && good_.contains(b) && scores_.at({a, b}).tries < kConfirmations)
        round.add(a, b);
    }
    return round;
  }

  bool run(const Round& round) {
    if (round.pairs.empty()) return false;
    ++found_.rounds;
    const auto results = test_(round.pairs);
    for (size_t i = 0; i < round.pairs.size(); ++i) {
      auto& score = scores_[round.pairs[i]];
      score = {std::max(score.best, results.at(i)), score.tries + 1};
    }
    auto all = transformed(scores_, [](const auto& entry) { return entry.second.best; });
    std::ranges::sort(all);
    const double least = all[3 * all.size() / 4] / 2;
    bad_.clear();
    good_.clear();
    for (const auto& [pair, score] : scores_) {
      if (score.best > least) {
        good_.insert({pair.first, pair.second});
      } else {
        bad_.push_back(pair);
      }
    }
    return true;
  }

  struct Score {
    double best = 0;
    int tries = 0;
  };

  size_t nodes_;
  const PairTest& test_;
  std::map<NodePair, Score> scores_;
  std::vector<NodePair> bad_;
  std::set<size_t> good_;  ///< The nodes of good pairs.
  FaultLocation found_;
};

}  // namespace

FaultLocation locate_by_pairs(size_t nodes, const PairTest& test, int least_sweeps,
                              int most_sweeps) {
  return nodes < 3 ? FaultLocation() : PairSearch(nodes, test).play(least_sweeps, most_sweeps);
}

}  // namespace assay
