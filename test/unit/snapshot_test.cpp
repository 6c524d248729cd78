// The reading side of a pass, on real files, so that the sanitizers see it and its threads.
#include "source/sqlite/snapshot.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "rows/key.h"
#include "source/sqlite/lineage.h"
#include "source/sqlite/reflect.h"
#include "source/sqlite/row_reader.h"

namespace pgsink {
namespace {

namespace fs = std::filesystem;

class SmallFile : public testing::Test {
 protected:
  SmallFile() {
    fs::create_directory(folder_);
    write(
        "PRAGMA journal_mode = WAL;"
        "CREATE TABLE t(id INTEGER PRIMARY KEY AUTOINCREMENT, at DATETIME, note TEXT);"
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)"
        " INSERT INTO t SELECT i, datetime(1700000000 + i, 'unixepoch'), printf('%.*c', i * 5, "
        "'x') FROM n");
    Snapshot snapshot(path_);
    plan_ =
        make_plan(read_settings("s", {{"kind", "sqlite"}, {"database", path_}}), *reflect(snapshot))
            .tables.at(0);
    plan_.identity = {"at"};
    plan_.content = {"note"};
  }
  ~SmallFile() override { fs::remove_all(folder_); }

  void write(const char* sql) const {
    sqlite3* db = nullptr;
    sqlite3_open(path_.c_str(), &db);
    EXPECT_EQ(sqlite3_exec(db, sql, nullptr, nullptr, nullptr), SQLITE_OK) << sqlite3_errmsg(db);
    sqlite3_close(db);
  }

  RowShape shape() const {
    return {.plan = &plan_,
            .forms = {Type::Int8, Type::TimestampTz, Type::Text},
            .type_oids = {0, 0, 0},
            .lz4_columns = {2},
            .keys_can_be_plain = true,
            .batch_size = 100};
  }

  Descent descent_after(const char* sql) {
    const Lineage then = read_lineage(*std::make_unique<Snapshot>(path_), plan_);
    write(sql);
    Snapshot snapshot(path_);
    return trace_descent(snapshot, plan_, then, read_lineage(snapshot, plan_));
  }

  fs::path folder_ = fs::temp_directory_path() / ("pgsink-unit-" + std::to_string(getpid()));
  std::string path_ = folder_ / "source.db";
  TablePlan plan_;
};

TEST_F(SmallFile, ReadingCreatesNoFile) {
  const auto snapshot = Snapshot::open_with_twin(path_);
  EXPECT_NE(snapshot->twin(), nullptr);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), fs::directory_iterator()), 1);
}

TEST_F(SmallFile, AWriterThatStartsVoidsASnapshotOfAStoppedSource) {
  Snapshot snapshot(path_, Protection::None);
  snapshot.require_intact();
  write("DELETE FROM t");
  snapshot.pages().page(2);
  EXPECT_THROW(snapshot.require_intact(), SourceChanged);
}

TEST_F(SmallFile, AFailureWhileApplyingStopsTheReader) {
  Snapshot snapshot(path_);
  EXPECT_THROW(read_rows(snapshot, shape(), {}, [](Batch&) { throw Error("P0001", "no"); }), Error);
}

TEST_F(SmallFile, AKeyThatIsNotFoundIsGone) {
  std::string key;
  append_key_part(key, RawValue::of_integer(2000));
  std::vector<Presence> found;
  read_rows(*std::make_unique<Snapshot>(path_), shape(), {.locators = {{{key}}}},
            [&](Batch& batch) {
              for (const RowFacts& facts : batch.facts) found.push_back(facts.presence);
            });
  EXPECT_EQ(found, std::vector{Presence::Gone});
}

TEST_F(SmallFile, EditsAreTheSameHistory) {
  EXPECT_EQ(descent_after("UPDATE t SET at = at || ' +0000 UTC'"), Descent::Same);
  EXPECT_EQ(descent_after("UPDATE t SET note = 'edited' WHERE id = 1000"), Descent::Same);
  EXPECT_EQ(descent_after("UPDATE t SET note = NULL"), Descent::Same);
  EXPECT_EQ(descent_after("DELETE FROM t WHERE id > 900"), Descent::Unknown);
}

TEST_F(SmallFile, OtherRowsOrAFallenSequenceAreAnotherHistory) {
  EXPECT_EQ(descent_after("UPDATE t SET at = '2030-01-01' WHERE id = 1000"), Descent::Replaced);
  EXPECT_EQ(descent_after("UPDATE t SET note = 'other ' || id"), Descent::Replaced);
  EXPECT_EQ(descent_after("UPDATE sqlite_sequence SET seq = 10"), Descent::Replaced);
}

}  // namespace
}  // namespace pgsink
