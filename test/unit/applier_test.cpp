#include "sink/applier.h"

#include <gmock/gmock.h>

#include <map>
#include <optional>
#include <random>

#include "fake_store.h"
#include "rows/key.h"

namespace pgsink {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;

// By key. A row without a value has been deleted.
using SourceRows = std::map<int64_t, std::optional<int64_t>>;

SourceRows numbers(int64_t count) {
  SourceRows rows;
  for (int64_t key = 1; key <= count; ++key) rows[key] = key;
  return rows;
}

class ApplierTest : public testing::Test {
 protected:
  ApplierTest() {
    use_store(target);
    const ColumnType bigint = ColumnType::of(type_oid(Type::Int8));
    table.emplace(Settings(), plan,
                  Relation{.plain = true, .columns = {{"id", bigint, 1}, {"v", bigint, 2}}});
  }

  Batch batch_of(const SourceRows& rows) const {
    Batch batch(table->type_oids());
    for (const auto& [id, value] : rows) {
      const size_t row = batch.rows.add();
      batch.rows.set(row, 0, static_cast<Datum>(id));
      batch.rows.set(row, 1, static_cast<Datum>(value.value_or(0)), !value);
      std::string key;
      append_key_part(key, RawValue::of_integer(id));
      batch.facts.push_back({.key = varlena_payload(varlena_datum(key, batch.rows.arena)),
                             .presence = value ? Presence::Selected : Presence::Gone,
                             .likely_new = likely_new,
                             .row_data = "{}"});
    }
    return batch;
  }

  // Applies the rows, and then once more those that the target has rejected.
  Tally pass(const SourceRows& rows) {
    Applier applier(*table, target, &quarantine);
    Batch batch = batch_of(rows);
    applier.apply(batch, Round::First);
    std::exchange(applier.settlement().queue, {}).each_chunk([&](const auto& locators) {
      SourceRows again;
      for (const Locator& row : locators) again.insert(*rows.find(key_parts(row.key)[0].integer));
      Batch rejected = batch_of(again);
      applier.apply(rejected, Round::Last);
    });
    return applier.tally;
  }

  void reject_negative_values(std::string_view state = "23514") {
    target.objection = [state](int64_t value) { return value < 0 ? state : ""; };
  }

  FakeStore target;
  FakeQuarantine quarantine;
  TablePlan plan{.name = "t", .columns = {{"id"}, {"v"}}, .key = {0}};
  std::optional<TargetTable> table;
  bool likely_new = false;
};

TEST_F(ApplierTest, WritesOnlyTheRowsThatDiffer) {
  target.stored = {{1, 1}, {2, 2}, {3, 3}};
  EXPECT_EQ(pass({{1, 1}, {2, 20}, {3, std::nullopt}, {4, 4}, {5, std::nullopt}}).written, 3);
  EXPECT_THAT(target.stored, ElementsAre(Pair(1, 1), Pair(2, 20), Pair(4, 4)));
  EXPECT_EQ(target.rows_tried, 2);
}

TEST_F(ApplierTest, ADryRunOnlyCounts) {
  target.stored = {{1, 1}, {2, 2}};
  Applier applier(*table, target, nullptr);
  Batch batch = batch_of({{1, 10}, {2, std::nullopt}, {3, 3}});
  applier.apply(batch, Round::First);
  EXPECT_EQ(applier.tally.missing, 1);
  EXPECT_EQ(applier.tally.different, 1);
  EXPECT_EQ(applier.tally.extra, 1);
  EXPECT_THAT(target.stored, ElementsAre(Pair(1, 1), Pair(2, 2)));
}

TEST_F(ApplierTest, RowsThatLookNewAreNotEachLookedUp) {
  likely_new = true;
  EXPECT_EQ(pass(numbers(1000)).written, 1000);
  EXPECT_LT(target.rows_looked_up(), 10);
}

TEST_F(ApplierTest, RowsThatOnlyLookNewAreComparedAfterAll) {
  likely_new = true;
  target.stored = {{2, 2}, {3, -3}};
  EXPECT_EQ(pass(numbers(1000)).written, 999);
  EXPECT_EQ(target.stored.size(), 1000);
  EXPECT_EQ(target.stored[3], 3);
}

TEST_F(ApplierTest, ARejectedRowIsQuarantinedAlone) {
  reject_negative_values();
  SourceRows rows = numbers(1000);
  rows[777] = -1;
  const Tally tally = pass(rows);
  EXPECT_EQ(tally.written, 999);
  EXPECT_EQ(tally.quarantined, 1);
  EXPECT_THAT(quarantine.entries, ElementsAre(Key("777")));
  EXPECT_EQ(quarantine.entries["777"].stored.retry, Retry::Unknown);
}

TEST_F(ApplierTest, ARejectedWriteIsNotRepeatedUntilTheRowChanges) {
  reject_negative_values();
  pass({{1, -1}});
  target.rows_tried = quarantine.writes = 0;
  EXPECT_EQ(pass({{1, -1}}).quarantined, 0);
  EXPECT_EQ(target.rows_tried, 0);
  EXPECT_EQ(quarantine.writes, 0);

  EXPECT_EQ(pass({{1, 1}}).written, 1);
  EXPECT_THAT(quarantine.entries, IsEmpty());
}

TEST_F(ApplierTest, AFailureThatIsNotTheRowsFailsThePass) {
  reject_negative_values("53100");
  EXPECT_THROW(pass({{1, 1}, {2, -2}}), StoreError);
  EXPECT_THAT(target.stored, IsEmpty());
  EXPECT_THAT(quarantine.entries, IsEmpty());
}

TEST_F(ApplierTest, TheEntryOfADeletedRowStaysOnlyInAnArchive) {
  reject_negative_values();
  pass({{1, -1}, {2, -2}});
  pass({{1, std::nullopt}});
  plan.deletes = Deletes::Keep;
  pass({{2, std::nullopt}});
  EXPECT_THAT(quarantine.entries, ElementsAre(Key("2")));
  EXPECT_EQ(quarantine.entries["2"].stored.retry, Retry::Never);
}

TEST_F(ApplierTest, AnArchivedRowIsNotOverwrittenByAnother) {
  target.stored = {{1, 1}};
  Applier applier(*table, target, &quarantine);
  applier.guard.immutable_columns = {1};
  Batch batch = batch_of({{1, 2}});
  EXPECT_THROW(applier.apply(batch, Round::First), ArchiveConflict);
  EXPECT_EQ(target.stored[1], 1);
}

TEST_F(ApplierTest, EveryRowIsInTheTargetOrInTheQuarantine) {
  reject_negative_values();
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  SourceRows source;
  for (int round = 0; round < 300; ++round) {
    SourceRows changes;
    for (int n = 0; n < 8; ++n) {
      const auto value = static_cast<int64_t>(random() % 6) - 2;
      const auto key = static_cast<int64_t>(random() % 20);
      source[key] = changes[key] = value == 0 ? std::nullopt : std::optional(value);
    }
    pass(changes);
    for (const auto& [key, value] : source) {
      const bool is_rejected = value.value_or(0) < 0;
      ASSERT_EQ(quarantine.entries.contains(std::to_string(key)), is_rejected);
      if (is_rejected) continue;
      const auto stored = target.stored.find(key);
      ASSERT_EQ(stored == target.stored.end() ? std::nullopt : std::optional(stored->second),
                value);
    }
  }
}

}  // namespace
}  // namespace pgsink
