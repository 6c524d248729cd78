#include "source/sqlite/vfs.h"

#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

#include "base/interrupt.h"

namespace pgsink {
namespace {

constexpr sqlite3_int64 kWalHeaderBytes = 32;
constexpr int kWalWriteLock = 0;

enum class Shm : uint8_t { Undecided, Real, Absent };

// SQLite allocates it, with the system VFS's own file object right behind.
struct File {
  sqlite3_file base;
  sqlite3_file* real;  // null for a -wal that does not exist
  const char* name;
  bool is_wal;
  Shm shm;
  bool shm_is_live;
};

sqlite3_vfs* system_vfs = nullptr;

File& file_of(sqlite3_file* file) { return *reinterpret_cast<File*>(file); }

File& file_of(sqlite3* connection, int which) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", which, &file);
  return file_of(file);
}

bool is_missing(const char* path) { return access(path, F_OK) != 0 && errno == ENOENT; }

// Calls the system's method on the real file. A stand-in has nothing to do.
template <auto Method, typename... Args>
int forward(sqlite3_file* file, Args... args) {
  sqlite3_file* real = file_of(file).real;
  return real == nullptr ? SQLITE_OK : (real->pMethods->*Method)(real, args...);
}

int read_bytes(sqlite3_file* file, void* buffer, int amount, sqlite3_int64 offset) {
  // One step, such as a count of a whole table, may read for long without asking anybody else.
  if (interrupt_pending()) return SQLITE_INTERRUPT;
  if (file_of(file).real != nullptr) {
    return forward<&sqlite3_io_methods::xRead>(file, buffer, amount, offset);
  }
  std::memset(buffer, 0, static_cast<size_t>(amount));
  return SQLITE_IOERR_SHORT_READ;
}

int file_size(sqlite3_file* file, sqlite3_int64* size) {
  *size = 0;
  const int code = forward<&sqlite3_io_methods::xFileSize>(file, size);
  // A writer killed just after the header leaves a -wal that read-only SQLite retries for ever.
  if (file_of(file).is_wal && *size <= kWalHeaderBytes) *size = 0;
  return code;
}

int lock_file(sqlite3_file* file, int level) {
  return level > SQLITE_LOCK_SHARED ? SQLITE_BUSY
                                    : forward<&sqlite3_io_methods::xLock>(file, level);
}

int file_control(sqlite3_file* file, int operation, void* argument) {
  if (file_of(file).real == nullptr) return SQLITE_NOTFOUND;
  return forward<&sqlite3_io_methods::xFileControl>(file, operation, argument);
}

// SQLite holds its shared lock by now, so a -shm that exists cannot be removed.
int map_shm(sqlite3_file* file, int region, int size, int /*extend*/, void volatile** mapping) {
  File& database = file_of(file);
  if (database.shm == Shm::Undecided) {
    char* path = sqlite3_mprintf("%s-shm", database.name);
    if (path == nullptr) return SQLITE_NOMEM;
    database.shm = is_missing(path) ? Shm::Absent : Shm::Real;
    sqlite3_free(path);
  }
  if (database.shm == Shm::Real) {
    const int code = forward<&sqlite3_io_methods::xShmMap>(file, region, size, 0, mapping);
    database.shm_is_live = code != SQLITE_READONLY_CANTINIT;
    return code;
  }
  *mapping = nullptr;
  return SQLITE_READONLY_CANTINIT;  // SQLite then builds the index in private memory
}

int lock_shm(sqlite3_file* file, int slot, int count, int flags) {
  // A reader that meets a half-written index probes the write lock, which could turn the writer
  // away. Granting it unasked makes SQLite report READONLY_RECOVERY, and the open is tried again.
  if (file_of(file).shm != Shm::Real || slot == kWalWriteLock) return SQLITE_OK;
  return forward<&sqlite3_io_methods::xShmLock>(file, slot, count, flags);
}

void shm_barrier(sqlite3_file* file) {
  sqlite3_file* real = file_of(file).real;
  real->pMethods->xShmBarrier(real);
}

constexpr sqlite3_io_methods kMethods = {
    .iVersion = 2,  // version 3 maps the file, and a mapped file that shrinks kills the process
    .xClose = forward<&sqlite3_io_methods::xClose>,
    .xRead = read_bytes,
    .xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_READONLY; },
    .xTruncate = [](sqlite3_file*, sqlite3_int64) { return SQLITE_READONLY; },
    .xSync = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xFileSize = file_size,
    .xLock = lock_file,
    .xUnlock = forward<&sqlite3_io_methods::xUnlock>,
    .xCheckReservedLock = forward<&sqlite3_io_methods::xCheckReservedLock>,
    .xFileControl = file_control,
    .xSectorSize = forward<&sqlite3_io_methods::xSectorSize>,
    .xDeviceCharacteristics = forward<&sqlite3_io_methods::xDeviceCharacteristics>,
    .xShmMap = map_shm,
    .xShmLock = lock_shm,
    .xShmBarrier = shm_barrier,
    .xShmUnmap = [](sqlite3_file* file,
                    int /*remove*/) { return forward<&sqlite3_io_methods::xShmUnmap>(file, 0); },
};

int open_file(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* out, int flags,
              int* out_flags) {
  // Nameless files are SQLite's own sort space, in the temporary directory.
  if (name == nullptr) return system_vfs->xOpen(system_vfs, name, out, flags, out_flags);

  File& file = file_of(out);
  file = {.name = name, .is_wal = (flags & SQLITE_OPEN_WAL) != 0};
  flags &= ~(SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_DELETEONCLOSE);
  flags |= SQLITE_OPEN_READONLY;
  if (out_flags != nullptr) *out_flags = flags;
  if (!file.is_wal || !is_missing(name)) {
    file.real = reinterpret_cast<sqlite3_file*>(&file + 1);
    const int code = system_vfs->xOpen(system_vfs, name, file.real, flags, out_flags);
    if (code != SQLITE_OK) return code;
  }
  file.base.pMethods = &kMethods;
  return SQLITE_OK;
}

sqlite3_vfs make_vfs() {
  // Its statistics put one mutex around every allocation of every thread. Too late, and harmless,
  // if another library in this process has already started SQLite.
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  system_vfs = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs = *system_vfs;
  vfs.zName = "pgsink";
  vfs.szOsFile += static_cast<int>(sizeof(File));
  vfs.xOpen = open_file;
  vfs.xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_READONLY; };
  return vfs;
}

}  // namespace

const char* read_only_vfs() {
  static sqlite3_vfs vfs = make_vfs();
  [[maybe_unused]] static const int registered = sqlite3_vfs_register(&vfs, 0);
  return vfs.zName;
}

bool reads_without_shm(sqlite3* connection) {
  const Shm shm = file_of(connection, SQLITE_FCNTL_FILE_POINTER).shm;
  if (shm == Shm::Undecided) return false;
  return shm == Shm::Absent || file_of(connection, SQLITE_FCNTL_JOURNAL_POINTER).real == nullptr;
}

bool shares_shm(sqlite3* connection) {
  return file_of(connection, SQLITE_FCNTL_FILE_POINTER).shm_is_live;
}

}  // namespace pgsink
