#include "source/sqlite/file/wal.h"

#include "scratch_file.h"

namespace {

using namespace pgsink;

// It leaves a second generation at the start of the log, and the tail of the first behind it.
constexpr const char* kScript =
    "PRAGMA page_size = 512; PRAGMA journal_mode = WAL; CREATE TABLE t (v);"
    " INSERT INTO t VALUES (zeroblob(4000)); INSERT INTO t VALUES (1);"
    " PRAGMA wal_checkpoint; INSERT INTO t VALUES (2); INSERT INTO t VALUES (3)";

}  // namespace

// Whatever is taken for a commit lies within the file.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string kSound = ScratchFile::made_by(kScript, "-wal");
  const ScratchFile damaged(kSound, data, size);
  const ReadOnlyFile file(damaged.path);
  const Wal wal(file);
  const WalFrames frames = wal.scan();
  std::string page(wal.page_size(), 0);
  if (frames.pages.size() != frames.end.frame) std::abort();
  if (frames.end.frame > 0 && !(wal.holds(frames.end) && wal.read_page(frames.end.frame, page))) {
    std::abort();
  }
  wal.previous_generation_after(frames.end, frames.end, frames.commits);
  WalIndex{.last_commit = {.frame = static_cast<uint32_t>(size * size)}}.frames(file);
  return 0;
}
