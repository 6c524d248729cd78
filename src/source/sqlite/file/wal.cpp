#include "source/sqlite/file/wal.h"

#include <algorithm>

#include "base/interrupt.h"

namespace pgsink {
namespace {

constexpr size_t kHeaderBytes = 32;
constexpr size_t kFrameHeaderBytes = 24;
constexpr uint32_t kMagic = 0x377f0682;  // its lowest bit gives the byte order of the checksums
constexpr uint32_t kVersion = 3007000;
constexpr size_t kScanBytes = size_t{128} << 10;

using Pair = std::array<uint32_t, 2>;

Pair pair_at(const char* bytes) { return {big_endian_32(bytes), big_endian_32(bytes + 4)}; }

WalChecksum add_to_checksum(WalChecksum sum, const char* bytes, size_t size, bool big_endian) {
  for (const char* end = bytes + size; bytes < end; bytes += sizeof(Pair)) {
    Pair words;
    std::memcpy(&words, bytes, sizeof words);
    sum[0] += (big_endian ? be32toh(words[0]) : le32toh(words[0])) + sum[1];
    sum[1] += (big_endian ? be32toh(words[1]) : le32toh(words[1])) + sum[0];
  }
  return sum;
}

struct FrameHeader {
  explicit FrameHeader(const char* bytes)
      : page(big_endian_32(bytes)),
        database_pages(big_endian_32(bytes + 4)),
        salts(pair_at(bytes + 8)),
        checksum(pair_at(bytes + 16)) {}

  PageNumber page;
  PageNumber database_pages;  // zero unless the frame ends a commit
  Pair salts;
  WalChecksum checksum;
};

// The start of the -shm file, in the byte order of this machine.
struct IndexHeader {
  struct Copy {
    uint32_t version, unused, changes;
    uint8_t is_initialized, big_endian_checksums;
    uint16_t page_size;
    uint32_t last_frame, database_pages;
    WalChecksum frame_checksum;
    std::array<char, 8> salts;
    WalChecksum checksum;

    bool operator==(const Copy&) const = default;
  };

  // A writer fills in one after the other, so a reader that finds them equal has a whole one.
  Copy first, second;
  uint32_t checkpointed, read_marks[5], locks[2], checkpointing, unused;

  bool is_whole() const {
    return first == second && first.version == kVersion && first.is_initialized == 1 &&
           first.checksum == add_to_checksum({}, reinterpret_cast<const char*>(&first),
                                             offsetof(Copy, checksum),
                                             std::endian::native == std::endian::big);
  }
};
static_assert(sizeof(IndexHeader) == 136);

// Every process that has the database open holds a shared lock on this byte.
constexpr LockRange kIndexInUse = {128, 1};
constexpr int64_t kIndexBlockBytes = 32768;
constexpr int64_t kPageListBytes = 16384;  // at the start of each block, after any header
constexpr int kTornReads = 3;

}  // namespace

Wal::Wal(const ReadOnlyFile& file) : file_(file) {
  char header[kHeaderBytes];
  if (!file_.read(header, 0)) return;
  const uint32_t magic = big_endian_32(header);
  const uint32_t page_size = big_endian_32(header + 8);
  big_endian_checksums_ = (magic & 1) != 0;
  const WalChecksum checksum = add_to_checksum({}, header, 24, big_endian_checksums_);
  if ((magic & ~1U) != kMagic || big_endian_32(header + 4) != kVersion ||
      !is_page_size(page_size) || checksum != pair_at(header + 24)) {
    return;
  }
  page_size_ = page_size;
  start_ = {pair_at(header + 16), 0, checksum};
}

int64_t Wal::offset_of(uint32_t frame) const {
  return static_cast<int64_t>(kHeaderBytes + (frame - 1) * (kFrameHeaderBytes + page_size_));
}

bool Wal::is_same_generation() const { return Wal(file_).start_ == start_; }

bool Wal::holds(const WalPosition& commit) const {
  char bytes[kFrameHeaderBytes];
  if (page_size_ == 0 || commit.frame == 0 || !file_.read(bytes, offset_of(commit.frame))) {
    return false;
  }
  const FrameHeader header(bytes);
  return header.salts == commit.salts && header.checksum == commit.checksum;
}

Wal::End Wal::extend(WalFrames& frames) const {
  const size_t frame_bytes = kFrameHeaderBytes + page_size_;
  const int64_t size = file_.stamp().size;
  std::vector<char> buffer;
  std::vector<PageNumber> uncommitted;
  WalPosition position = frames.end;
  // The first frame is most often the last that is needed.
  for (size_t wanted = frame_bytes;; wanted = std::min(2 * wanted, kScanBytes)) {
    if (interrupt_pending()) throw interrupted_error();
    const int64_t offset = offset_of(position.frame + 1);
    const auto left = static_cast<size_t>(std::max<int64_t>(size - offset, 0));
    buffer.resize(std::min(left, wanted) / frame_bytes * frame_bytes);
    if (offset == size && uncommitted.empty()) return End::CommitAtEndOfFile;
    if (buffer.empty() || !file_.read(buffer, offset)) return End::Other;
    for (size_t start = 0; start < buffer.size(); start += frame_bytes) {
      const char* frame = &buffer[start];
      const FrameHeader header(frame);
      WalChecksum sum = add_to_checksum(position.checksum, frame, 8, big_endian_checksums_);
      sum = add_to_checksum(sum, frame + kFrameHeaderBytes, page_size_, big_endian_checksums_);
      if (header.salts != position.salts)
        return header.salts != Pair() ? End::OtherGeneration : End::Other;
      if (header.checksum != sum || header.page == 0) return End::Other;
      position = {position.salts, position.frame + 1, sum};
      uncommitted.push_back(header.page);
      if (header.database_pages == 0) continue;
      frames.pages.insert(frames.pages.end(), uncommitted.begin(), uncommitted.end());
      uncommitted.clear();
      frames.end = position;
      ++frames.commits;
      frames.database_pages = header.database_pages;
    }
  }
}

WalFrames Wal::scan() const {
  WalFrames frames{.end = start_};
  if (page_size_ != 0) extend(frames);
  return frames;
}

// Before the first frame, the index need not have the salts that the header has.
bool Wal::has_commit_after(const WalPosition& commit) const {
  WalFrames later{.end = commit.frame == 0 ? start_ : commit};
  if (page_size_ != 0) extend(later);
  return !later.pages.empty();
}

bool Wal::has_frame_after(const WalPosition& commit) const {
  char bytes[kFrameHeaderBytes];
  if (page_size_ == 0 || !file_.read(bytes, offset_of(commit.frame + 1))) return false;
  // A frame whose checksum is yet to be written has no salts.
  const Pair salts = FrameHeader(bytes).salts;
  return salts == start_.salts || salts == Pair();
}

std::optional<uint32_t> Wal::count_commits_up_to(const WalPosition& commit) const {
  uint32_t commits = 0;
  for (uint32_t frame = 1; frame <= commit.frame; ++frame) {
    char bytes[kFrameHeaderBytes];
    if (!file_.read(bytes, offset_of(frame))) return std::nullopt;
    const FrameHeader header(bytes);
    if (header.salts != commit.salts) return std::nullopt;
    if (header.database_pages != 0) ++commits;
  }
  return commits;
}

// A new generation overwrites the file from its start, so all that follows an intact frame is
// intact too. But journal_size_limit may have cut the file, so a run that reaches its end is whole
// only if every commit that the index has counted is found.
std::optional<std::vector<PageNumber>> Wal::previous_generation_after(
    const WalPosition& commit, const WalPosition& now,
    std::optional<uint32_t> commits_since) const {
  WalFrames tail{.end = commit};
  const End end = holds(commit) ? extend(tail) : End::Other;
  const bool is_whole =
      end == End::OtherGeneration || (end == End::CommitAtEndOfFile && commits_since &&
                                      count_commits_up_to(now) == *commits_since - tail.commits);
  if (!is_whole || !holds(commit)) return std::nullopt;
  return std::move(tail.pages);
}

bool Wal::read_page(uint32_t frame, std::span<char> page) const {
  return file_.read(page, offset_of(frame) + static_cast<int64_t>(kFrameHeaderBytes));
}

std::optional<WalIndex> WalIndex::read(const ReadOnlyFile& shm) {
  if (!shm.has_lock(kIndexInUse)) return std::nullopt;
  for (int attempt = 0; attempt < kTornReads; ++attempt) {
    // The second read shows that the counts of the first belong to the same generation.
    IndexHeader counts{};
    IndexHeader header{};
    shm.read({reinterpret_cast<char*>(&counts), sizeof counts}, 0);
    shm.read({reinterpret_cast<char*>(&header), sizeof header}, 0);
    if (!header.is_whole() || counts.first.salts != header.first.salts) continue;
    const IndexHeader::Copy& copy = header.first;
    return WalIndex{{pair_at(copy.salts.data()), copy.last_frame, copy.frame_checksum},
                    copy.database_pages,
                    std::min(counts.checkpointed, copy.last_frame),
                    counts.checkpointing,
                    copy.changes};
  }
  return std::nullopt;
}

std::optional<WalFrames> WalIndex::frames(const ReadOnlyFile& shm) const {
  WalFrames frames{{}, last_commit, database_pages};
  std::vector<PageNumber>& pages = frames.pages;
  for (int64_t block = 0; pages.size() < last_commit.frame; block += kIndexBlockBytes) {
    const int64_t skipped = block == 0 ? sizeof(IndexHeader) : 0;
    const size_t known = pages.size();
    const size_t count = std::min(static_cast<size_t>(kPageListBytes - skipped) / sizeof pages[0],
                                  last_commit.frame - known);
    pages.resize(known + count);
    if (!shm.read({reinterpret_cast<char*>(&pages[known]), count * sizeof pages[0]},
                  block + skipped)) {
      return std::nullopt;
    }
  }
  // Recovery clears the list before it fills it again.
  const std::optional<WalIndex> after = read(shm);
  if (!after || after->last_commit.salts != last_commit.salts || std::ranges::count(pages, 0) > 0) {
    return std::nullopt;
  }
  return frames;
}

}  // namespace pgsink
