#include "source/sqlite/file/vfs.h"

#include <sqlite3.h>

#include <algorithm>

#include "base/interrupt.h"

namespace pgsink {
namespace {

// SQLite allocates it.
struct File {
  sqlite3_file base;
  PageCache* pages;
};

sqlite3_vfs* system_vfs = nullptr;
// Set while one of our own connections opens.
thread_local PageCache* opening = nullptr;

PageCache& pages_of(sqlite3_file* file) { return *reinterpret_cast<File*>(file)->pages; }

// Hides the WAL, and makes SQLite drop what it has cached of an earlier image.
void disguise_header(char* header, uint32_t serial) {
  for (const size_t version : {kWriteVersionAt, kReadVersionAt}) {
    if (header[version] == 2) header[version] = 1;
  }
  const bool size_is_valid =
      big_endian_32(header + kChangeCounterAt) == big_endian_32(header + kSizeValidForAt);
  const uint32_t valid_for = size_is_valid ? serial : ~serial;
  std::memcpy(header + kChangeCounterAt, &serial, sizeof serial);
  std::memcpy(header + kSizeValidForAt, &valid_for, sizeof valid_for);
}

void read_from(PageCache& pages, std::span<char> into, int64_t offset) {
  const uint32_t page_size = pages.image().page_size();
  while (!into.empty()) {
    const auto number = static_cast<PageNumber>(offset / page_size + 1);
    const auto start = static_cast<size_t>(offset % page_size);
    const size_t size = std::min(into.size(), page_size - start);
    if (size == page_size && number > 1) {
      pages.copy_page(number, into.first(size));
    } else {
      std::string page(pages.page(number));
      if (number == 1) disguise_header(page.data(), pages.serial());
      page.copy(into.data(), size, start);
    }
    into = into.subspan(size);
    offset += static_cast<int64_t>(size);
  }
}

int read_bytes(sqlite3_file* file, void* buffer, int amount, sqlite3_int64 offset) {
  // One step, such as a count of a whole table, may read for long without asking anybody else.
  if (interrupt_pending()) return SQLITE_INTERRUPT;
  PageCache& pages = pages_of(file);
  if (!pages.has_image()) return SQLITE_IOERR_READ;
  try {
    read_from(pages, {static_cast<char*>(buffer), static_cast<size_t>(amount)}, offset);
  } catch (...) {
    return SQLITE_IOERR_READ;
  }
  return offset + amount <= pages.image().size() ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

int file_size(sqlite3_file* file, sqlite3_int64* size) {
  if (!pages_of(file).has_image()) return SQLITE_IOERR_FSTAT;
  *size = pages_of(file).image().size();
  return SQLITE_OK;
}

int answer_no(int* answer) {
  *answer = 0;
  return SQLITE_OK;
}

constexpr sqlite3_io_methods kMethods = {
    .iVersion = 1,
    .xClose = [](sqlite3_file*) { return SQLITE_OK; },
    .xRead = read_bytes,
    .xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_READONLY; },
    .xTruncate = [](sqlite3_file*, sqlite3_int64) { return SQLITE_READONLY; },
    .xSync = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xFileSize = file_size,
    .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xCheckReservedLock = [](sqlite3_file*, int* held) { return answer_no(held); },
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 0; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return 0; },
};

int open_file(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags,
              int* out_flags) {
  // Nameless files are SQLite's own sort space, in the temporary directory.
  if (name == nullptr) return system_vfs->xOpen(system_vfs, name, file, flags, out_flags);
  file->pMethods = nullptr;
  if (opening == nullptr || (flags & SQLITE_OPEN_MAIN_DB) == 0) return SQLITE_CANTOPEN;
  *reinterpret_cast<File*>(file) = {{&kMethods}, opening};
  if (out_flags != nullptr) *out_flags = flags;
  return SQLITE_OK;
}

// SQLite calls this for every connection that any library opens in this process.
int note_connection(sqlite3* connection, char** /*error*/, const void* /*api*/) {
  const char* file = sqlite3_db_filename(connection, "main");
  if (opening == nullptr && file != nullptr && file[0] != '\0') keep_descriptors_open();
  return SQLITE_OK;
}

sqlite3_vfs make_vfs() {
  // Its statistics put one mutex around every allocation of every thread. This fails if another
  // library in this process has started SQLite already.
  if (sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0) != SQLITE_OK) keep_descriptors_open();
  sqlite3_auto_extension(reinterpret_cast<void (*)()>(note_connection));
  system_vfs = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs = *system_vfs;
  vfs.zName = "pgsink";
  vfs.xOpen = open_file;
  vfs.xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_READONLY; };
  vfs.xAccess = [](sqlite3_vfs*, const char*, int, int* exists) { return answer_no(exists); };
  vfs.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* out) {
    sqlite3_snprintf(size, out, "%s", name);
    return SQLITE_OK;
  };
  return vfs;
}

}  // namespace

const char* start_sqlite() {
  static sqlite3_vfs vfs = make_vfs();
  [[maybe_unused]] static const int registered = sqlite3_vfs_register(&vfs, 0);
  return vfs.zName;
}

int open_connection(PageCache& pages, sqlite3** connection) {
  const char* vfs = start_sqlite();
  opening = &pages;
  const int code =
      sqlite3_open_v2("source", connection,
                      SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE, vfs);
  opening = nullptr;
  return code;
}

}  // namespace pgsink
