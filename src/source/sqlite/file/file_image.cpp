#include "source/sqlite/file/file_image.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/interrupt.h"
#include "source/source_changed.h"
#include "source/sqlite/file/paths.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatienceWithBusyFile = 100ms;
constexpr auto kPause = 250us;
constexpr int kPausesInATick = 50;
constexpr size_t kBytesCopiedAtOnce = size_t{1} << 20;
constexpr uint32_t kUsualPageSize = 4096;

constexpr char kWalVersion = 2;

}  // namespace

std::shared_ptr<FileImage> FileImage::open(const std::string& path, Protection protection,
                                           std::chrono::milliseconds patience) {
  const std::string file = real_path(path);
  const auto start = std::chrono::steady_clock::now();
  std::optional<FileStamp> first_seen;
  for (;; std::this_thread::sleep_for(kPause)) {
    if (first_seen) require_readable(path);
    std::shared_ptr<FileImage> image;
    Obstacle obstacle = Obstacle::None;
    try {
      image.reset(new FileImage(file));
      obstacle = image->find_commit(protection);
    } catch (const Error&) {
      require_readable(path);
      throw;
    }
    if (obstacle == Obstacle::None) return image;
    if (interrupt_pending()) throw interrupted_error();

    const auto waited = std::chrono::steady_clock::now() - start;
    const FileStamp stamp = image->database_.stamp();
    if (!first_seen) first_seen = stamp;
    if (protection != Protection::Locked && waited > kPatienceWithBusyFile &&
        stamp.changed_ns != first_seen->changed_ns) {
      throw SourceChanged(file);
    }
    if (waited < patience) continue;
    if (obstacle == Obstacle::HotJournal) {
      throw Error(sqlstate::kNotInPrerequisiteState,
                  fmt::format("\"{}\" has an unfinished transaction in its journal", file),
                  "Start the application that owns the file; it will roll the transaction back.");
    }
    throw Error(sqlstate::kLockNotAvailable,
                fmt::format("could not read \"{}\": database is locked", file),
                "Another process is holding the file. Try again when it has finished.");
  }
}

FileImage::FileImage(const std::string& path) : path_(path), database_(path), shm_(path + "-shm") {}

// The stamp comes before the look at the WAL and the journal. A write that they do not show is then
// later than the stamp, and shows when the stamp is checked.
FileImage::Obstacle FileImage::find_commit(Protection protection) {
  if (!database_.exists()) return Obstacle::Writer;
  const bool copies = protection == Protection::LongRead && database_.stamp().size <= kLargestCopy;
  if (protection != Protection::None && !copies) {
    locks_ = std::make_unique<SourceLocks>(database_, shm_, protection == Protection::Locked);
    if (!locks_->take()) return Obstacle::Writer;
  }
  position_.database = database_.stamp();
  // The locks keep the file as it is, so the stamp will settle.
  for (int pause = 0; locks_ && !position_.database.settled && pause < kPausesInATick; ++pause) {
    std::this_thread::sleep_for(kPause);
    position_.database = database_.stamp();
  }
  position_.change_counter = stored_change_counter();
  read_wal();
  // The page count relies on the size, which a checkpoint may have changed before the WAL was read.
  if (database_.stamp().size != position_.database.size) return Obstacle::Writer;
  read_header();
  if (!is_wal_ || !wal_file_->exists()) {
    if (const Obstacle write = find_unfinished_write(); write != Obstacle::None) return write;
  }
  if (copies && size() <= 2 * kLargestCopy) copy_to_memory();
  // A file that was replaced meanwhile may have been paired with its successor's -wal.
  if (!database_.is_in_place() || !is_intact()) return Obstacle::Writer;
  proven_reads_ = reads_.load();
  return Obstacle::None;
}

// Without a WAL, a writer changes the database file under its exclusive lock. If it has died
// there, or its locks cannot be seen from here, its journal shows it.
FileImage::Obstacle FileImage::find_unfinished_write() const {
  if (database_.has_exclusive_lock(kSharedLock)) return Obstacle::Writer;
  char first_byte[1];
  ReadOnlyFile(path_ + "-journal").read(first_byte, 0);
  const bool is_hot =
      first_byte[0] != 0 && position_.database.size > 0 && !database_.has_lock(kReservedLock);
  return is_hot ? Obstacle::HotJournal : Obstacle::None;
}

void FileImage::read_wal() {
  const std::optional<WalIndex> index = WalIndex::read(shm_);
  wal_file_.emplace(path_ + "-wal");
  wal_.emplace(*wal_file_);
  if (position_.database.size == 0) return;  // SQLite, too, ignores the WAL of an empty file

  std::optional<WalFrames> indexed = index ? index->frames(shm_) : std::nullopt;
  has_index_ =
      indexed && wal_file_->exists() &&
      (indexed->end.frame == 0 || (wal_->has_salts(indexed->end) && wal_->holds(indexed->end)));
  frames_ = has_index_ ? std::move(*indexed) : wal_->scan();
  position_.wal = frames_.end;
  if (has_index_) position_.commit_count = index->commit_count;

  // The owner may overwrite a WAL that it has checkpointed whole, but then we need none of it.
  const uint32_t checkpointed = has_index_ ? index->checkpointed : 0;
  position_.is_checkpointed = checkpointed == frames_.end.frame;
  for (uint32_t frame = frames_.end.frame; frame > checkpointed; --frame) {
    overlay_.emplace_back(frames_.pages[frame - 1], frame);
  }
  std::ranges::stable_sort(overlay_, {}, &LoggedPage::first);
  const auto is_same_page = [](LoggedPage a, LoggedPage b) { return a.first == b.first; };
  overlay_.erase(std::unique(overlay_.begin(), overlay_.end(), is_same_page), overlay_.end());
}

// SQLite checks the header itself, so a damaged one only has to leave us with usable numbers.
void FileImage::read_header() {
  char header[kReservedBytesAt + 1];
  if (!overlay_.empty() && overlay_[0].first == 1) {
    wal_->read_page(overlay_[0].second, header);
  } else {
    database_.read(header, 0);
  }
  const uint32_t stated = big_endian_16(header + kPageSizeAt);
  page_size_ = stated == 1 ? 65536 : stated;
  if (!is_page_size(page_size_)) page_size_ = kUsualPageSize;
  if (frames_.end.frame > 0) page_size_ = wal_->page_size();
  reserved_bytes_ = static_cast<uint8_t>(header[kReservedBytesAt]);
  is_wal_ = header[kReadVersionAt] == kWalVersion || frames_.end.frame > 0;

  // A file that was cut short must not seem whole because its WAL says how long it should be.
  const int64_t stored_pages = (position_.database.size + page_size_ - 1) / page_size_;
  const int64_t at_most = stored_pages + static_cast<int64_t>(frames_.pages.size()) + 1;
  page_count_ = static_cast<PageNumber>(
      frames_.end.frame > 0 ? std::min<int64_t>(frames_.database_pages, at_most) : stored_pages);
}

void FileImage::copy_to_memory() {
  auto pages = std::make_unique_for_overwrite<char[]>(static_cast<size_t>(size()));
  read(1, {pages.get(), static_cast<size_t>(size())});
  copy_ = std::move(pages);
}

bool FileImage::move_to_temporary_file(const std::atomic<bool>& is_stopping) const {
  std::unique_ptr<TemporaryFile> file = TemporaryFile::create(size());
  if (file == nullptr) return false;
  std::vector<char> pages(kBytesCopiedAtOnce);
  for (int64_t done = 0; done < size(); done += std::ssize(pages)) {
    pages.resize(std::min(pages.size(), static_cast<size_t>(size() - done)));
    read(static_cast<PageNumber>(done / page_size_ + 1), pages);
    if (is_stopping || !file->append(pages)) return false;
  }
  temporary_ = std::move(file);
  reads_temporary_ = true;
  return true;
}

void FileImage::read(PageNumber first, std::span<char> pages) const {
  const int64_t offset = (int64_t{first} - 1) * page_size_;
  if (reads_temporary_) return temporary_->read(pages, offset);
  if (copy_ != nullptr) {
    const std::string_view all(copy_.get(), static_cast<size_t>(size()));
    const size_t start = std::min(static_cast<size_t>(offset), all.size());
    std::ranges::fill(pages.subspan(all.copy(pages.data(), pages.size(), start)), 0);
    return;
  }
  const size_t count = pages.size() / page_size_;
  auto logged = std::ranges::lower_bound(overlay_, first, {}, &LoggedPage::first);
  const auto is_wanted = [&] { return logged != overlay_.end() && logged->first - first < count; };
  if (count > 1 || !is_wanted()) database_.read(pages, offset);
  for (; is_wanted(); ++logged) {
    wal_->read_page(logged->second,
                    pages.subspan(size_t{logged->first - first} * page_size_, page_size_));
  }
  bytes_read_ += std::ssize(pages);
  ++reads_;
}

uint32_t FileImage::stored_change_counter() const {
  char bytes[sizeof(uint32_t)];
  database_.read(bytes, kChangeCounterAt);
  return big_endian_32(bytes);
}

void FileImage::require_intact() const {
  const uint64_t reads = reads_;
  if (reads == proven_reads_) return;
  if (locks_ != nullptr) locks_->extend_to_new_shm();
  if (!is_intact()) throw SourceChanged(path_);
  proven_reads_ = reads;
}

bool FileImage::is_intact() const {
  // The counter is for a network file system, whose stamps may be out of date.
  const bool database_holds = (position_.database.proves_unwritten(database_.stamp()) &&
                               (is_wal_ || stored_change_counter() == position_.change_counter)) ||
                              nothing_newer_was_checkpointed();
  return database_holds && (overlay_.empty() || wal_->is_same_generation());
}

// A checkpoint of our own frames changes only pages that we take from the WAL.
bool FileImage::nothing_newer_was_checkpointed() const {
  const std::optional<WalIndex> index = has_index_ ? WalIndex::read(shm_) : std::nullopt;
  return index && index->last_commit.salts == position_.wal.salts &&
         index->checkpointing <= position_.wal.frame && wal_file_->is_in_place();
}

std::optional<std::vector<PageNumber>> FileImage::pages_written_since(
    const FilePosition& earlier) const {
  const WalPosition& then = earlier.wal;
  const bool untouched = earlier.database.proves_untouched(position_.database) &&
                         earlier.change_counter == position_.change_counter;
  // With no owner to have checkpointed, another program has written the database file.
  const bool explained = untouched || (earlier.database.inode == position_.database.inode &&
                                       (has_index_ || database_.has_exclusive_lock(kSharedLock)));
  if (!explained) return std::nullopt;

  if (then.salts == position_.wal.salts && then.salts != WalPosition().salts &&
      then.frame <= position_.wal.frame && (then.frame == 0 || wal_->holds(then))) {
    return std::vector(frames_.pages.begin() + then.frame, frames_.pages.end());
  }
  if (untouched && earlier.is_checkpointed) return frames_.pages;
  if (position_.wal.salts[0] != then.salts[0] + 1) return std::nullopt;
  std::optional<uint32_t> commits;
  if (earlier.commit_count >= 0 && position_.commit_count >= earlier.commit_count) {
    commits = static_cast<uint32_t>(position_.commit_count - earlier.commit_count);
  }
  auto pages = wal_->previous_generation_after(then, position_.wal, commits);
  if (pages) pages->insert(pages->end(), frames_.pages.begin(), frames_.pages.end());
  return pages;
}

}  // namespace pgsink
