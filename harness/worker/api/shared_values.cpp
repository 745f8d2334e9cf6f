#include "harness/worker/api/shared_values.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <atomic>

#include "harness/protocol/channel.h"

namespace assay {
namespace {

// Like devices run their cases in one order, and the one in front is held up by the computing. So
// the latest entries are enough, and they lie in a file that is written over from its start.
constexpr uint64_t kFileBytes = uint64_t{256} << 20U;
constexpr uint64_t kLargestEntry = kFileBytes / 4;

/// Positions count all the bytes that were ever written.
struct Index {
  std::atomic<uint64_t> end = 1;
  std::array<std::atomic<uint64_t>, 1U << 16U> position_by_hash{};
};

/// Excludes other threads too. The kernel releases the lock of a process that dies.
class KeyLock {
 public:
  KeyLock(const UniqueFd& file, size_t hash)
      : file_(file), byte_(static_cast<off_t>(hash >> 2U)), is_held_(set(F_WRLCK)) {}
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock() { set(F_UNLCK); }

  [[nodiscard]] bool is_held() const { return is_held_; }

 private:
  bool set(int16_t type) const {  // NOLINT(modernize-use-nodiscard): unlocking cannot fail
    static const thread_local UniqueFd kOwn(open(file_.path().c_str(), O_RDWR | O_CLOEXEC));
    struct flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte_, .l_len = 1};
    return fcntl(kOwn.get(), F_OFD_SETLKW, &range) == 0;
  }

  const UniqueFd& file_;
  off_t byte_;
  bool is_held_;
};

struct Store {
  UniqueFd file;
  Index* index = nullptr;

  [[nodiscard]] std::atomic<uint64_t>& slot(size_t hash) const {
    return index->position_by_hash.at(hash % index->position_by_hash.size());
  }

  /// An entry is its size, its key, a zero and its value. It may reach past kFileBytes.
  [[nodiscard]] std::optional<std::string_view> find(size_t hash, const std::string& key) const {
    constexpr size_t kFirstRead = 2048;
    static thread_local std::string entry;
    const uint64_t position = slot(hash);
    const auto is_intact = [&] { return position != 0 && index->end - position <= kFileBytes; };
    const auto read = [&](size_t first, size_t end) {
      if (entry.size() < end) entry.resize(end);
      const auto count = static_cast<ssize_t>(end - first);
      const auto place = static_cast<off_t>((position % kFileBytes) + first);
      return pread(file.get(), &entry[first], end - first, place) == count && is_intact();
    };
    if (!is_intact() || !read(0, kFirstRead)) return std::nullopt;
    std::string_view head = entry;
    const auto size = packing::take<size_t>(head);
    const size_t start = sizeof size + key.size() + 1;
    if (start > kFirstRead || !head.starts_with(key) || head[key.size()] != 0 ||
        (size > kFirstRead && !read(kFirstRead, size)))
      return std::nullopt;
    return std::string_view(entry).substr(start, size - start);
  }

  void add(size_t hash, std::string& entry) const {
    const size_t size = entry.size();
    // A writer that was held up would otherwise write over the entries of a later round.
    const KeyLock only_writer(file, 0);
    if (size > kLargestEntry || !only_writer.is_held()) return;
    std::memcpy(entry.data(), &size, sizeof size);
    const uint64_t position = index->end.fetch_add(size);
    // Last, so that a writer that dies or runs out of room leaves no entry.
    if (pwrite(file.get(), entry.data(), size, static_cast<off_t>(position % kFileBytes)) ==
        std::ssize(entry))
      slot(hash) = position;
  }
};

Store& store() {
  static Store instance;
  return instance;
}

}  // namespace

void open_shared_values() {
  if (rlimit size{}; getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur != RLIM_INFINITY) return;
  auto file = memory_file("assay shared values");
  checked(ftruncate(file.get(), kFileBytes + kLargestEntry), "ftruncate");
  void* memory =
      mmap(nullptr, sizeof(Index), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory != MAP_FAILED) store() = {std::move(file), new (memory) Index};
}

std::string_view SharedValues::find_or_store(const std::string& key,
                                             const std::function<void(std::string&)>& append) {
  std::string entry(sizeof(size_t), 0);
  if (store().index == nullptr) {
    append(entry);
    return {};
  }
  const size_t hash = std::hash<std::string>()(key);
  if (const auto found = store().find(hash, key)) return *found;
  // Without the lock, a value is only computed twice.
  const KeyLock lock(store().file, hash);
  if (const auto found = store().find(hash, key)) return *found;
  entry += key + '\0';
  append(entry);
  store().add(hash, entry);
  return {};
}

}  // namespace assay
