#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "source/sqlite/file/file_position.h"
#include "source/sqlite/file/source_locks.h"
#include "source/sqlite/file/temporary_file.h"

namespace pgsink {

// What a read does so that the owner's writes need not make it start again.
enum class Protection {
  None,
  // Copies a small file to memory, and holds back the checkpoints of a large one in WAL mode.
  LongRead,
  // Locks the file as any SQLite reader does.
  Locked,
};

// The pages of a database as of one commit: those of its file, overlaid with those of its WAL.
// Nothing keeps the owner from overwriting them. A reader instead calls require_intact() after it
// has read and before it uses the result. Any thread may read.
class FileImage {
 public:
  static constexpr std::chrono::seconds kPatience{5};
  static constexpr int64_t kLargestCopy = int64_t{16} << 20;

  // Waits for a writer that is in the middle of changing the database file. Unless
  // it may lock, it throws SourceChanged if one write follows another too closely.
  static std::shared_ptr<FileImage> open(const std::string& path, Protection protection,
                                         std::chrono::milliseconds patience = kPatience);

  const std::string& path() const { return path_; }
  const ReadOnlyFile& database() const { return database_; }
  const FilePosition& position() const { return position_; }
  uint32_t page_size() const { return page_size_; }
  // A page's size, less the bytes at its end that extensions reserve.
  uint32_t usable_size() const { return page_size_ - reserved_bytes_; }
  PageNumber page_count() const { return page_count_; }
  int64_t size() const { return int64_t{page_count_} * page_size_; }
  bool is_wal() const { return is_wal_; }
  // Whether another process has the WAL database open.
  bool has_writer() const { return has_index_; }

  // Whether the WAL has a later commit, which its owner may not have made visible yet.
  bool has_later_commit() const { return has_index_ && wal_->has_commit_after(position_.wal); }
  // Whether a later commit could become visible without another write to the WAL.
  bool may_have_unseen_commit() const {
    return !has_index_ || wal_->has_frame_after(position_.wal);
  }
  // Whether its files were opened at this very path, with no symbolic link on the way.
  bool was_opened_at(const std::string& path) const {
    return database_.was_opened_at(path) && wal_file_->was_opened_at(path + "-wal");
  }

  // Fills `pages` from page `first` on. What lies beyond the end of the file reads as zeros.
  void read(PageNumber first, std::span<char> pages) const;
  // Throws SourceChanged unless everything read so far belongs to this commit.
  void require_intact() const;
  // Whether a read would still belong to it.
  bool is_intact() const;

  // Every page that was written after `earlier`, perhaps more than once. Nothing if the WAL does
  // not reach back that far.
  std::optional<std::vector<PageNumber>> pages_written_since(const FilePosition& earlier) const;
  // The pages that the WAL has, which are the likeliest to have changed.
  const std::vector<PageNumber>& logged_pages() const { return frames_.pages; }

  int64_t bytes_read() const { return bytes_read_; }
  // Copies the pages to a temporary file, which serves all reads from then on. Returns false if
  // there is no room, or once `is_stopping` is set. Call it once, while the locks are held.
  bool move_to_temporary_file(const std::atomic<bool>& is_stopping) const;

  // Null if the image takes no locks.
  SourceLocks* locks() const { return locks_.get(); }

 private:
  using LoggedPage = std::pair<PageNumber, uint32_t>;
  enum class Obstacle { None, Writer, HotJournal };

  explicit FileImage(const std::string& path);

  Obstacle find_commit(Protection protection);
  Obstacle find_unfinished_write() const;
  void read_wal();
  void read_header();
  void copy_to_memory();
  uint32_t stored_change_counter() const;
  bool nothing_newer_was_checkpointed() const;

  std::string path_;
  ReadOnlyFile database_;
  ReadOnlyFile shm_;
  std::optional<ReadOnlyFile> wal_file_;
  std::optional<Wal> wal_;
  std::unique_ptr<SourceLocks> locks_;

  FilePosition position_;
  WalFrames frames_;
  // The pages to take from the WAL, each with its frame, in the order of their numbers.
  std::vector<LoggedPage> overlay_;
  std::unique_ptr<char[]> copy_;
  uint32_t page_size_ = 0;
  uint32_t reserved_bytes_ = 0;
  PageNumber page_count_ = 0;
  bool is_wal_ = false;
  bool has_index_ = false;

  mutable std::unique_ptr<TemporaryFile> temporary_;
  mutable std::atomic<bool> reads_temporary_ = false;
  mutable std::atomic<int64_t> bytes_read_ = 0;
  // A change after the last read does no harm, so only new reads call for another check.
  mutable std::atomic<uint64_t> reads_ = 1;
  mutable std::atomic<uint64_t> proven_reads_ = 0;
};

}  // namespace pgsink
