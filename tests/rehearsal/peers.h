// The sockets between the ranks of one rehearsed communicator.
#pragma once

#include <string>
#include <vector>

namespace rehearsal {

/// Every member throws std::runtime_error if a peer is gone.
class Peers {
 public:
  /// Waits until all ranks that know `name` have come.
  Peers(const std::string& name, int rank, int size);

  /// `outgoing[r]` goes to rank r, which may be this one, and `incoming[r]` is filled from it.
  void exchange(const std::vector<std::string>& outgoing, std::vector<std::string>& incoming) const;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(sockets_.size()); }

 private:
  int rank_;
  std::vector<int> sockets_;
};

}  // namespace rehearsal
