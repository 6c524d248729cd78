#pragma once

#include <mutex>

#include "source/sqlite/file/read_only_file.h"

namespace pgsink {

// SQLite's locks on a database file.
inline constexpr LockRange kPendingLock = {0x40000000, 1};
inline constexpr LockRange kReservedLock = {0x40000001, 1};
inline constexpr LockRange kSharedLock = {0x40000002, 510};

// The locks that a long read takes so that it need not start again. No result depends on them: a
// read proves by other means that nothing moved, so they may be given up at any time.
class SourceLocks {
 public:
  // The read lock on `shm` holds back checkpoints, and never blocks the owner's writes. With
  // `locks_database` it also takes the shared lock of an ordinary SQLite reader.
  SourceLocks(const ReadOnlyFile& database, ReadOnlyFile& shm, bool locks_database)
      : database_(database), shm_(shm), locks_database_(locks_database) {}
  ~SourceLocks() { release(); }
  SourceLocks(const SourceLocks&) = delete;
  SourceLocks& operator=(const SourceLocks&) = delete;

  // Returns false if the owner is in the way of one of them. Any thread may call these.
  bool take();
  void release();
  // Takes the read lock on a -shm file that an owner has made since take().
  void extend_to_new_shm();

 private:
  bool lock_database();

  const ReadOnlyFile& database_;
  ReadOnlyFile& shm_;
  const bool locks_database_;
  std::mutex mutex_;
  bool wanted_ = false;
  bool holds_database_ = false;
  bool holds_shm_ = false;
};

}  // namespace pgsink
