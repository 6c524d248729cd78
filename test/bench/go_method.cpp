// The method of the Go pgsink, for benchmarks: pages of 2,000 rows by rowid, each sent as one
// pipeline of prepared upserts in one transaction. Prints the seconds that one pass took.
//
// go_method FILE DSN (TABLE COLUMNS ON_CONFLICT CLASS CURSOR SETTLED)...

#include <endian.h>
#include <fmt/core.h>
#include <libpq-fe.h>
#include <sqlite3.h>

#include <bit>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "values/time.h"
#include "values/type.h"

namespace {

using pgsink::Type;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;
using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

constexpr int kPageRows = 2000;
constexpr int kOpenRows = 5000;
constexpr int kKeysPerQuery = 500;

struct Table {
  std::string name, columns, on_conflict, table_class, cursor, settled;
};

// One row's values, in the binary format wherever the Go driver uses that.
class Parameters {
 public:
  explicit Parameters(std::vector<Type> types)
      : types_(std::move(types)), words_(size()), values_(size()), lengths_(size()) {
    for (const Type type : types_) is_binary_.push_back(type == Type::Jsonb ? 0 : 1);
  }

  int size() const { return static_cast<int>(types_.size()); }

  void send(PGconn* target, sqlite3_stmt* row) {
    for (int i = 0; i < size(); ++i) read(row, i);
    PQsendQueryPrepared(target, "", size(), values_.data(), lengths_.data(), is_binary_.data(), 0);
  }

 private:
  void read(sqlite3_stmt* row, int i) {
    values_[i] = nullptr;
    if (sqlite3_column_type(row, i) == SQLITE_NULL) return;
    if (types_[i] == Type::Int8) return set_word(i, sqlite3_column_int64(row, i));
    if (types_[i] == Type::Float8) {
      return set_word(i, std::bit_cast<int64_t>(sqlite3_column_double(row, i)));
    }
    if (types_[i] == Type::Bool) return set(i, sqlite3_column_int(row, i) != 0 ? "\1" : "", 1);
    const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(row, i));
    if (types_[i] != Type::TimestampTz) return set(i, text, sqlite3_column_bytes(row, i));
    if (const auto instant = pgsink::parse_instant(text)) set_word(i, *instant);
  }

  void set_word(int i, int64_t value) {
    words_[i] = htobe64(value);
    set(i, reinterpret_cast<const char*>(&words_[i]), sizeof value);
  }

  void set(int i, const char* bytes, int length) {
    values_[i] = bytes;
    lengths_[i] = length;
  }

  std::vector<Type> types_;
  std::vector<uint64_t> words_;
  std::vector<const char*> values_;
  std::vector<int> lengths_;
  std::vector<int> is_binary_;
};

class Pass {
 public:
  Pass(const char* file, const char* dsn) : target_(PQconnectdb(dsn)) {
    sqlite3_open_v2(file, &source_, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    select("SELECT 1 FROM sqlite_master");
  }

  ~Pass() {
    PQfinish(target_);
    sqlite3_close(source_);
  }

  void sync(const Table& table) {
    const Result state = query(fmt::format(
        "SELECT cursor_value FROM apiary.apiary_sync_state WHERE table_name = '{}'", table.name));
    const bool resumes = PQntuples(state.get()) > 0 && PQgetisnull(state.get(), 0, 0) == 0;
    const std::string next = watermark(table);
    copy(table, resumes ? selector(table, PQgetvalue(state.get(), 0, 0)) : "true");
    if (resumes && table.table_class == "open_row") copy_open_rows(table);
    query(fmt::format(
        "INSERT INTO apiary.apiary_sync_state VALUES ('{0}', {1}) ON CONFLICT (table_name)"
        " DO UPDATE SET cursor_value = {1}, updated_at = now()",
        table.name, next));
  }

 private:
  static std::string cursor(const Table& table) {
    return table.cursor == "id" ? "id"
                                : fmt::format("strftime('%Y-%m-%d %H:%M:%f', {})", table.cursor);
  }

  static std::string selector(const Table& table, const std::string& watermark) {
    if (table.table_class != "mutable") return fmt::format("{} > '{}'", cursor(table), watermark);
    return fmt::format("{} >= datetime('{}', '-30 seconds')", cursor(table), watermark);
  }

  // As an SQL literal.
  std::string watermark(const Table& table) {
    if (table.cursor.empty()) return "NULL";
    const Statement top =
        select(fmt::format("SELECT quote(max({})) FROM {}", cursor(table), table.name));
    sqlite3_step(top.get());
    return reinterpret_cast<const char*>(sqlite3_column_text(top.get(), 0));
  }

  void copy_open_rows(const Table& table) {
    const Result open =
        query(fmt::format("SELECT quote_literal(id) FROM apiary.{} WHERE ({}) IS NOT TRUE LIMIT {}",
                          table.name, table.settled, kOpenRows));
    const int count = PQntuples(open.get());
    for (int first = 0; first < count; first += kKeysPerQuery) {
      std::string keys = "NULL";
      for (int i = first; i < std::min(count, first + kKeysPerQuery); ++i) {
        keys += fmt::format(", {}", PQgetvalue(open.get(), i, 0));
      }
      copy(table, fmt::format("id IN ({})", keys));
    }
  }

  void copy(const Table& table, const std::string& where) {
    const Statement page = select(
        fmt::format("SELECT {}, rowid FROM {} WHERE rowid > ? AND {} ORDER BY rowid LIMIT {}",
                    table.columns, table.name, where, kPageRows));
    std::unique_ptr<Parameters> row;
    int64_t last_rowid = 0;
    for (int sent = kPageRows; sent == kPageRows; sqlite3_reset(page.get())) {
      sqlite3_bind_int64(page.get(), 1, last_rowid);
      for (sent = 0; sqlite3_step(page.get()) == SQLITE_ROW; ++sent) {
        if (!row) row = prepare_upsert(table, sqlite3_column_count(page.get()) - 1);
        if (sent == 0) PQenterPipelineMode(target_);
        row->send(target_, page.get());
        last_rowid = sqlite3_column_int64(page.get(), row->size());
      }
      if (sent > 0) commit_pipeline(sent);
    }
  }

  std::unique_ptr<Parameters> prepare_upsert(const Table& table, int columns) {
    std::string values = "'apiary'";
    for (int i = 1; i <= columns; ++i) values += fmt::format(", ${}", i);
    const std::string upsert =
        fmt::format("INSERT INTO apiary.{} VALUES ({}) {}", table.name, values, table.on_conflict);
    checked(PQprepare(target_, "", upsert.c_str(), 0, nullptr));
    const Result description = checked(PQdescribePrepared(target_, ""));
    std::vector<Type> types(columns);
    for (int i = 0; i < columns; ++i) {
      types[i] = pgsink::type_for_oid(PQparamtype(description.get(), i));
    }
    return std::make_unique<Parameters>(std::move(types));
  }

  void commit_pipeline(int statements) {
    PQpipelineSync(target_);
    for (int i = 0; i < statements; ++i) {
      checked(PQgetResult(target_));
      PQgetResult(target_);  // the null that ends each statement's results
    }
    checked(PQgetResult(target_));
    PQexitPipelineMode(target_);
  }

  Statement select(const std::string& sql) {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(source_, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
      throw std::runtime_error(sqlite3_errmsg(source_));
    }
    return {statement, sqlite3_finalize};
  }

  Result query(const std::string& sql) { return checked(PQexec(target_, sql.c_str())); }

  Result checked(PGresult* raw) {
    Result result(raw, PQclear);
    if (PQresultStatus(raw) == PGRES_FATAL_ERROR) throw std::runtime_error(PQerrorMessage(target_));
    return result;
  }

  sqlite3* source_ = nullptr;
  PGconn* target_;
};

}  // namespace

int main(int argc, char** argv) try {
  constexpr int kTableArguments = 6;
  if (argc < 3) throw std::runtime_error("usage: go_method FILE DSN TABLES...");
  Pass pass(argv[1], argv[2]);
  const auto start = std::chrono::steady_clock::now();
  for (int i = 3; i + kTableArguments <= argc; i += kTableArguments) {
    pass.sync({argv[i], argv[i + 1], argv[i + 2], argv[i + 3], argv[i + 4], argv[i + 5]});
  }
  fmt::print("{}\n",
             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
