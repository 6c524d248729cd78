#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "source/sqlite/file/format.h"
#include "source/sqlite/file/read_only_file.h"

namespace pgsink {

using WalChecksum = std::array<uint32_t, 2>;

// A commit in a write-ahead log. Each time SQLite starts the log again from its first frame, it
// begins a new generation with other salts.
struct WalPosition {
  std::array<uint32_t, 2> salts{};  // zeros where there is no log
  uint32_t frame = 0;               // frames count from 1, so 0 stands before the first
  WalChecksum checksum{};           // of that frame, which covers all frames before it

  bool operator==(const WalPosition&) const = default;
};

// A run of committed frames.
struct WalFrames {
  std::vector<PageNumber> pages;  // of each frame, in order
  WalPosition end;
  PageNumber database_pages = 0;  // after the last commit
  uint32_t commits = 0;           // if the log itself was read
};

// Reads a -wal file that its owner may be writing at the same time.
class Wal {
 public:
  // `file` must outlive this object.
  explicit Wal(const ReadOnlyFile& file);

  // Zero if the file has no valid header, and so no frames.
  uint32_t page_size() const { return page_size_; }
  // Whether the file's header still has the salts that it had at first.
  bool is_same_generation() const;
  bool has_salts(const WalPosition& position) const { return start_.salts == position.salts; }
  // Whether that commit is in the file, also if a later generation has begun before it.
  bool holds(const WalPosition& commit) const;

  // Finds the commits of the present generation by their checksums.
  WalFrames scan() const;
  bool has_commit_after(const WalPosition& commit) const;
  // Whether a frame of the present generation follows it, be it committed or not.
  bool has_frame_after(const WalPosition& commit) const;
  // The pages that the previous generation wrote after its `commit`. Nothing if that is not known.
  // `commits_since` is how many the index has counted from then up to `now`, if it has.
  std::optional<std::vector<PageNumber>> previous_generation_after(
      const WalPosition& commit, const WalPosition& now,
      std::optional<uint32_t> commits_since) const;

  // Returns false if the file ends before it. It is the right page only if is_same_generation()
  // holds afterwards.
  bool read_page(uint32_t frame, std::span<char> page) const;

 private:
  int64_t offset_of(uint32_t frame) const;
  // Only a frame of another generation proves that the run is over: after a rollback to a
  // savepoint, older releases of SQLite can commit frames that have no checksum.
  enum class End { OtherGeneration, CommitAtEndOfFile, Other };
  End extend(WalFrames& frames) const;
  std::optional<uint32_t> count_commits_up_to(const WalPosition& commit) const;

  const ReadOnlyFile& file_;
  uint32_t page_size_ = 0;
  bool big_endian_checksums_ = false;
  WalPosition start_;
};

// What the -shm file says of the log. https://sqlite.org/walformat.html describes it.
struct WalIndex {
  // Nothing unless a process has the database open and keeps the index up to date.
  static std::optional<WalIndex> read(const ReadOnlyFile& shm);
  // The same run that Wal::scan() would find, without reading the log. Nothing if it has moved.
  std::optional<WalFrames> frames(const ReadOnlyFile& shm) const;

  WalPosition last_commit;
  PageNumber database_pages = 0;
  uint32_t checkpointed = 0;   // frames that have been copied to the database file
  uint32_t checkpointing = 0;  // frames that may have been
  uint32_t commit_count = 0;   // goes on counting when a new generation begins
};

// A shared lock on this byte of the -shm file keeps checkpoints from writing the database file.
inline constexpr LockRange kWalReadLock = {123, 1};

}  // namespace pgsink
