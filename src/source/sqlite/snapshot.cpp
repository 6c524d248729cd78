#include "source/sqlite/snapshot.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <thread>

#include "base/interrupt.h"
#include "source/sqlite/connection_rules.h"
#include "source/sqlite/statement.h"
#include "source/sqlite/vfs.h"
#include "values/time.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;

constexpr auto kLockWait = 5s;
constexpr int kStepsBetweenPolls = 10'000;
constexpr int kTwinAttempts = 3;

std::string uri_for(const std::string& path) {
  std::string uri = "file://";
  for (const char c : path) {
    uri += c == '%' || c == '?' || c == '#' ? fmt::format("%{:02X}", c) : std::string(1, c);
  }
  return uri + "?mode=ro&readonly_shm=1";
}

// What a reader meets while the writer starts, recovers or commits.
bool is_passing(int code) {
  return code == SQLITE_READONLY_RECOVERY || code == SQLITE_READONLY_CANTINIT ||
         code == SQLITE_READONLY_CANTLOCK || code == SQLITE_READONLY_DBMOVED;
}

void instant_function(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  if (const auto instant = instant_of(raw_value(arguments[0], false))) {
    sqlite3_result_int64(context, *instant);
  }
}

}  // namespace

SourceChanged::SourceChanged(const std::string& path)
    : Error(sqlstate::kSerializationFailure,
            fmt::format("a writer opened \"{}\" while it was being read", path),
            "Run the statement again.") {}

void Snapshot::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

Snapshot::Snapshot(const std::string& path, const std::atomic<bool>* stop)
    : path_(real_path(path)), stop_(stop) {
  require_readable(path);
  open();
}

Snapshot::~Snapshot() = default;

std::unique_ptr<Snapshot> Snapshot::open_with_twin(const std::string& path) {
  auto first = std::make_unique<Snapshot>(path);
  if (!first->is_wal()) {
    // A waiting writer would block a second reader while the first blocks the writer. Within one
    // process SQLite shares the lock, so the twin joins it and nothing can commit in between.
    first->twin_ = std::make_unique<Snapshot>(path);
    return first;
  }
  for (int attempt = 0; attempt < kTwinAttempts; ++attempt) {
    const int64_t before = first->data_version();
    auto second = std::make_unique<Snapshot>(path);
    if (!first->has_writer()) {
      // With no live -shm, data_version moves at every transaction; but a writer would have made
      // one.
      if (!second->has_writer() && first->files_are_unchanged()) first->twin_ = std::move(second);
      break;
    }
    Statement(*first, "COMMIT").step();
    if (first->begin() != SQLITE_OK) {
      first->open();
    } else if (first->data_version() == before) {
      first->twin_ = std::move(second);
      break;
    }
  }
  return first;
}

void Snapshot::open() {
  give_up_at_ = std::chrono::steady_clock::now() + kLockWait;
  for (;;) {
    connection_.reset();
    unguarded_ = false;
    database_stamp_ = FileStamp::of(path_);
    wal_stamp_ = FileStamp::of(path_ + "-wal");
    shm_stamp_ = FileStamp::of(path_ + "-shm");
    connect();
    const int code = begin();
    if (code == SQLITE_OK) break;
    if (!is_passing(code) || !keep_waiting()) fail(code);
  }
  Statement encoding(*this, "PRAGMA encoding");
  utf8_ = encoding.step() && encoding.column(0).bytes == "UTF-8";
}

void Snapshot::connect() {
  sqlite3* db = nullptr;
  const int code = sqlite3_open_v2(
      uri_for(path_).c_str(), &db,
      SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE,
      read_only_vfs());
  connection_.reset(db);
  if (code != SQLITE_OK) fail(code);
  sqlite3_extended_result_codes(db, 1);

  restrict_connection(db);
  sqlite3_busy_handler(
      db, [](void* self, int) -> int { return static_cast<Snapshot*>(self)->keep_waiting(); },
      this);
  sqlite3_progress_handler(
      db, kStepsBetweenPolls,
      [](void* self) -> int { return static_cast<Snapshot*>(self)->must_stop(); }, this);
  sqlite3_create_function(db, "pgsink_instant", 1,
                          SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, nullptr,
                          instant_function, nullptr, nullptr);
}

int Snapshot::begin() {
  const int code =
      sqlite3_exec(handle(), "BEGIN; PRAGMA schema_version", nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) return code;
  // A file replaced during the open could have been paired with its successor's -wal.
  int moved = 0;
  sqlite3_file_control(handle(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  if (moved != 0) return SQLITE_READONLY_DBMOVED;
  unguarded_ = reads_without_shm(handle());
  return SQLITE_OK;
}

// Our shared lock keeps a writer from removing its side files, so even one that has come and gone
// shows here. The database's own stamp catches a copy over it.
bool Snapshot::files_are_unchanged() const {
  return FileStamp::of(path_ + "-shm") == shm_stamp_ &&
         FileStamp::of(path_ + "-wal") == wal_stamp_ && FileStamp::of(path_) == database_stamp_;
}

void Snapshot::require_intact() const {
  if (unguarded_ && !files_are_unchanged()) throw SourceChanged(path_);
}

void Snapshot::shrink_cache() { Statement(*this, "PRAGMA cache_size = -256").step(); }

bool Snapshot::is_wal() {
  Statement mode(*this, "PRAGMA journal_mode");
  return mode.step() && mode.column(0).bytes == "wal";
}

bool Snapshot::has_writer() const { return shares_shm(handle()); }

int64_t Snapshot::data_version() {
  Statement version(*this, "PRAGMA data_version");
  version.step();
  return version.column(0).integer;
}

bool Snapshot::must_stop() const {
  return abandoned_ || (stop_ != nullptr && *stop_) || interrupt_pending();
}

bool Snapshot::keep_waiting() const {
  if (must_stop() || std::chrono::steady_clock::now() > give_up_at_) return false;
  std::this_thread::sleep_for(500us);
  return true;
}

void Snapshot::stop_if_asked() const {
  if (must_stop()) throw interrupted_error();
}

void Snapshot::fail(int code) const {
  stop_if_asked();
  require_intact();
  const std::string message = fmt::format(
      "could not read \"{}\": {}", path_,
      sqlite3_extended_errcode(handle()) == code ? sqlite3_errmsg(handle()) : sqlite3_errstr(code));
  if (code == SQLITE_READONLY_ROLLBACK) {
    throw Error(sqlstate::kNotInPrerequisiteState,
                fmt::format("\"{}\" has an unfinished transaction in its journal", path_),
                "Start the application that owns the file; it will roll the transaction back.");
  }
  switch (code & 0xff) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
    case SQLITE_READONLY:
      throw Error(sqlstate::kLockNotAvailable, message,
                  "Another process is holding the file. Try again when it has finished.");
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      throw Error(sqlstate::kDataCorrupted, message,
                  "Check the file with PRAGMA integrity_check in the sqlite3 shell.");
    case SQLITE_NOMEM:
      throw Error(sqlstate::kOutOfMemory, message, "Free some memory and try again.");
    case SQLITE_TOOBIG:
      throw Error(sqlstate::kProgramLimit, message, "Leave out the column that holds the value.");
    case SQLITE_ERROR:
      throw Error(sqlstate::kDataException, message,
                  "Run pgsink_doctor() to see what has changed in the file.");
    default:
      require_readable(path_);
      throw Error(sqlstate::kIoError, message, "Check the file and the disk that holds it.");
  }
}

}  // namespace pgsink
