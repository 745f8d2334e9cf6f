#include "harness/worker/api/shared_references.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <optional>
#include <span>

#include "harness/protocol/channel.h"

namespace assay {
namespace {

// Like devices run their cases in one order, and the one in front is held up by the computing. So
// the last few references are enough.
constexpr size_t kSlots = 64;
constexpr off_t kSlotBytes = off_t{128} << 20U;

UniqueFd& reference_file() {
  static UniqueFd file;
  return file;
}

/// One entry of the file, locked while this lives. The kernel unlocks that of a process that dies.
class Slot {
 public:
  explicit Slot(const std::string& key)
      : start_(static_cast<off_t>(std::hash<std::string>()(key) % kSlots) * kSlotBytes),
        sound_(lock(F_WRLCK)) {}
  Slot(const Slot&) = delete;
  Slot& operator=(const Slot&) = delete;
  ~Slot() { lock(F_UNLCK); }

  std::optional<NamedReferences> load(const std::string& key) {
    position_ = 0;
    if (take<char>() != 1 || take_all<std::string>() != key) return std::nullopt;
    NamedReferences references(take<size_t>());
    for (auto& [name, expected] : references) {
      name = take_all<std::string>();
      expected.shape = take_all<Shape>();
      // Forks have their formats at the same addresses.
      expected.values = take_all<std::vector<Approx>>();
    }
    return sound_ ? std::optional(std::move(references)) : std::nullopt;
  }

  void store(const std::string& key, const NamedReferences& references) {
    sound_ = sound_ && fallocate(reference_file().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                 start_, kSlotBytes) == 0;
    position_ = 1;
    put_all(key);
    put(references.size());
    for (const auto& [name, expected] : references) {
      put_all(name);
      put_all(expected.shape);
      put_all(expected.values);
    }
    // Last, so that a writer that dies or runs out of room leaves no entry.
    position_ = 0;
    put(char{1});
  }

 private:
  bool lock(int16_t type) const {  // NOLINT(modernize-use-nodiscard): unlocking cannot fail
    struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = start_, .l_len = 1};
    return fcntl(reference_file().get(), F_SETLKW, &range) == 0;
  }

  void move_bytes(auto call, auto* bytes, size_t count) {
    const auto size = static_cast<off_t>(count);
    sound_ = sound_ && position_ + size <= kSlotBytes &&
             call(reference_file().get(), bytes, count, start_ + position_) == size;
    position_ += size;
  }

  void put(const auto& value) { move_bytes(pwrite, &value, sizeof value); }
  void put_all(const auto& values) {
    put(values.size());
    move_bytes(pwrite, values.data(), std::span(values).size_bytes());
  }

  template <class T>
  T take() {
    T value{};
    move_bytes(pread, &value, sizeof value);
    return sound_ ? value : T{};
  }
  template <class Values>
  Values take_all() {
    Values values(take<size_t>(), typename Values::value_type());
    move_bytes(pread, values.data(), std::span(values).size_bytes());
    return values;
  }

  off_t start_;
  off_t position_ = 0;
  bool sound_;
};

}  // namespace

void open_shared_references() {
  // The file has no size to speak of, but its offsets would pass any limit.
  if (rlimit size{}; getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur != RLIM_INFINITY) return;
  reference_file() = memory_file("assay references");
  checked(ftruncate(reference_file().get(), off_t{kSlots} * kSlotBytes), "ftruncate");
}

NamedReferences shared_references(const std::string& key,
                                  const std::function<NamedReferences()>& compute) {
  if (!reference_file()) return compute();
  Slot slot(key);
  if (auto found = slot.load(key)) return std::move(*found);
  auto references = compute();
  slot.store(key, references);
  return references;
}

}  // namespace assay
