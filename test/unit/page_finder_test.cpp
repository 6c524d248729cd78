// The page finder on real files, with its map in memory.
#include "source/sqlite/pages/page_finder.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sqlite3.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "records_in_memory.h"
#include "rows/key.h"
#include "source/sqlite/pages/page_comparison.h"

namespace pgsink {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class PageFinder : public testing::Test {
 protected:
  static constexpr PageNumber kRoot = 2;

  PageFinder() { fs::create_directory(folder_); }
  ~PageFinder() override { fs::remove_all(folder_); }

  void write(const std::string& sql) const {
    sqlite3* db = nullptr;
    sqlite3_open(path_.c_str(), &db);
    const std::string script = "PRAGMA synchronous = OFF; PRAGMA page_size = 512;" + sql;
    EXPECT_EQ(sqlite3_exec(db, script.c_str(), nullptr, nullptr, nullptr), SQLITE_OK)
        << sqlite3_errmsg(db);
    sqlite3_close(db);
  }

  // A table of 3,000 rows, three levels deep, of which every 100th has overflow pages.
  void load(const std::string& definition, const std::string& key) {
    write(fmt::format(
        "CREATE TABLE t {}; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT"
        " 3000) INSERT INTO t SELECT {}, printf('%.*c', iif(i % 100, 30, 3000), 'x'), 5 FROM n",
        definition, key));
    mapped_.address = {"t", 1, 0, definition.ends_with("WITHOUT ROWID")};
    if (key != "i") key_ = {{0}};
    changes();
  }

  // "+" marks a row that is there, with its key, and "-" one that is gone. ">" starts new rows.
  std::vector<std::string> changes() {
    const auto image = FileImage::open(path_, Protection::Locked);
    PageCache pages;
    pages.use(image);
    Marks marks = mark_trees(records_, differing_pages(records_, {1}, image).value())[1];
    records_.reads = records_.writes = 0;
    const auto finder = page_finder(pages, records_, {mapped_, kRoot, key_, std::move(marks)});
    std::vector<std::string> found;
    for (std::vector<Locator> rows; !(rows = finder->next_rows()).empty();) {
      for (const Locator& row : rows) {
        const std::string key =
            row.key.empty() ? std::to_string(row.rowid.value_or(0)) : key_text(row.key, false);
        found.push_back(mapped_.address.is_index ? key : (row.rowid ? "+" : "-") + key);
      }
    }
    if (const auto first = finder->first_new_rowid()) found.push_back(fmt::format(">{}", *first));
    finder->finish();
    return found;
  }

  std::vector<std::string> changes_of(const std::string& sql) {
    write(sql);
    return changes();
  }

  fs::path folder_ = fs::temp_directory_path() / ("pgsink-pages-" + std::to_string(getpid()));
  std::string path_ = folder_ / "source.db";
  RecordsInMemory records_;
  MappedTree mapped_;
  std::vector<KeyField> key_;
};

constexpr const char* kNumbered = "(k INTEGER PRIMARY KEY, text TEXT, v INT)";

TEST_F(PageFinder, NamesJustTheRowsThatChanged) {
  load(kNumbered, "i");
  EXPECT_THAT(changes(), IsEmpty());
  EXPECT_THAT(changes_of("UPDATE t SET v = 6 WHERE k IN (7, 1500); DELETE FROM t WHERE k = 2001"),
              ElementsAre("+7", "+1500", "-2001"));
  EXPECT_THAT(changes(), IsEmpty());
}

TEST_F(PageFinder, ASmallChangeTouchesLittleOfTheMap) {
  load(kNumbered, "i");
  changes_of("UPDATE t SET v = 6 WHERE k = 1234");
  EXPECT_LE(records_.reads, 8);
  EXPECT_LE(records_.writes, 8);
}

TEST_F(PageFinder, ManyNewRowsAreLeftToOneScan) {
  load(kNumbered, "i");
  const auto found = changes_of("INSERT INTO t SELECT k + 3000, text, v FROM t");
  EXPECT_LT(found.size(), 20U);
  EXPECT_THAT(found.back(), testing::StartsWith(">30"));
  EXPECT_THAT(changes_of("DELETE FROM t WHERE k = 5000"), ElementsAre("-5000"));
}

TEST_F(PageFinder, AnEmptiedTableHasLostEveryRow) {
  load(kNumbered, "i");
  EXPECT_EQ(changes_of("DELETE FROM t").size(), 3000U);
}

TEST_F(PageFinder, VacuumChangesNoRow) {
  load(kNumbered, "i");
  EXPECT_EQ(changes_of("DELETE FROM t WHERE k % 3 = 0").size(), 1000U);
  EXPECT_THAT(changes_of("VACUUM"), IsEmpty());
}

TEST_F(PageFinder, RemembersTheTextKeysOfDeletedRows) {
  load("(k TEXT PRIMARY KEY, text TEXT, v INT)", "'k' || i");
  EXPECT_THAT(changes_of("DELETE FROM t WHERE k = 'k200'; UPDATE t SET k = 'other' WHERE k = 'k9'"),
              UnorderedElementsAre("-k200", "-k9", "+other"));
  EXPECT_THAT(changes_of("UPDATE t SET rowid = -5 WHERE k = 'k77'"), IsEmpty());
}

TEST_F(PageFinder, FindsRowsInEveryLevelOfATableWithoutRowids) {
  load("(k TEXT PRIMARY KEY, text TEXT, v INT) WITHOUT ROWID", "'k' || i");
  EXPECT_THAT(changes_of("UPDATE t SET v = 6 WHERE k = 'k300'; DELETE FROM t WHERE k = 'k41'"),
              UnorderedElementsAre("k300", "k41"));
  EXPECT_EQ(changes_of("UPDATE t SET v = 7").size(), 2999U);
  EXPECT_THAT(changes_of("VACUUM"), IsEmpty());
}

TEST_F(PageFinder, ACycleIsAnError) {
  load(kNumbered, "i");
  std::fstream file(path_, std::ios::in | std::ios::out | std::ios::binary);
  file.seekp(512 + 8).write("\0\0\0\2", 4).flush();
  EXPECT_THROW(changes(), Error);
}

}  // namespace
}  // namespace pgsink
