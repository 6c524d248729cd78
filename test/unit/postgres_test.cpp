#include <gtest/gtest.h>

#include "source/postgres/history.h"
#include "source/postgres/layout_match.h"
#include "source/postgres/pgoutput.h"
#include "source/postgres/position.h"
#include "source/postgres/stored_definition.h"

namespace pgsink::postgres {
namespace {

using namespace std::string_view_literals;
using Form = Cell::Form;

constexpr auto kUpdate = "U\0\0\0\7K\0\2t\0\0\0\1xnN\0\2t\0\0\0\2yzu"sv;

TEST(Pgoutput, ReadsAnUpdateWithItsOldKey) {
  Message message;
  message.parse(kUpdate);
  EXPECT_EQ(message.table, 7U);
  EXPECT_TRUE(message.before == (Cells{{Form::Text, "x"}, {}}));
  EXPECT_TRUE(message.after == (Cells{{Form::Text, "yz"}, {Form::Unchanged}}));
  message.parse("U\0\0\0\7N\0\1n"sv);
  EXPECT_TRUE(message.before.empty());
}

TEST(Pgoutput, RefusesEveryMessageThatIsCutShort) {
  Message message;
  for (size_t size = 0; size < kUpdate.size(); ++size) {
    EXPECT_THROW(message.parse(kUpdate.substr(0, size)), Error) << size;
  }
  EXPECT_THROW(message.parse("R\0\0\0\7unterminated"sv), Error);
}

TEST(CopyRow, SkipsTheHeaderAndKnowsTheEnd) {
  Cells cells;
  ASSERT_TRUE(
      parse_copy_row("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0\0\2\377\377\377\377\0\0\0\1x"sv, cells));
  EXPECT_TRUE(cells == (Cells{{}, {Form::Binary, "x"}}));
  EXPECT_FALSE(parse_copy_row("\377\377"sv, cells));
}

TEST(Position, OwnsUpOnlyToWhatAnEarlierTransactionStored) {
  Position position{"slot", "1/1", 5, parse_lsn("1/A"), 100};
  position.advance(parse_lsn("2/0"), 101);
  position.advance(parse_lsn("3/0"), 101);
  position = Position::parse(position.text()).value();
  EXPECT_EQ(format_lsn(position.committed(101)), "1/A");
  EXPECT_EQ(format_lsn(position.committed(102)), "3/0");
  EXPECT_THROW(Position::parse("3/0"), Error);
}

constexpr uint32_t kInt4 = 23;
constexpr uint32_t kText = 25;

SourceRelation table_of(std::vector<Attribute> columns) {
  const auto last_number = columns.back().number;
  return {.name = "public.t",
          .bare_name = "t",
          .oid = 1,
          .last_number = last_number,
          .storage = "1",
          .columns = std::move(columns)};
}

CapturedTable captured(const SourceRelation& source) {
  CapturedTable table{.source = source};
  for (const Attribute& column : source.columns) table.reads.push_back({column});
  return table;
}

TEST(History, TellsARewriteFromATruncateAndFromARename) {
  const SourceRelation before = table_of({{.name = "v", .number = 1, .version = "1"}});
  SourceRelation truncated = before;
  truncated.storage = "2";
  EXPECT_FALSE(has_unsent_changes(captured(before), captured(truncated)));
  SourceRelation renamed = table_of({{.name = "w", .number = 1, .version = "2"}});
  EXPECT_FALSE(has_unsent_changes(captured(before), captured(renamed)));
  SourceRelation rewritten = truncated;
  rewritten.columns[0].version = "2";
  EXPECT_TRUE(has_unsent_changes(captured(before), captured(rewritten)));
}

TEST(History, IsStoredWhole) {
  SourceRelation now = table_of({{.name = "w", .number = 1}});
  inherit_history(table_of({{.name = "v", .number = 1}, {.name = "x", .number = 2}}), now, 100);
  const std::string stored = store_definition(now);
  const SourceRelation read = parse_definition(stored).value();
  EXPECT_EQ(read.columns.at(0).lasting_name(), "v");
  EXPECT_EQ(read.history.dropped.at(0).history.dropped_by, 100);
  EXPECT_FALSE(parse_definition(stored.substr(0, stored.size() - 1)));
}

// Column 1 was dropped and column 2 added, at some time before LSN 100.
TEST(LayoutMatch, TrustsTypesButNoNameThatMayHaveChanged) {
  const auto is_certain = [](uint32_t new_type, Lsn commit) {
    SourceRelation now = table_of({{.name = "v", .number = 2, .type = new_type}});
    inherit_history(table_of({{.name = "v", .number = 1, .type = kText}}), now, 100);
    const Layout layout{.columns = {{.name = "v", .type = new_type}}};
    return match_layout(now, layout, commit).value().back().is_certain();
  };
  EXPECT_FALSE(is_certain(kText, 99));
  EXPECT_TRUE(is_certain(kInt4, 99));
  EXPECT_TRUE(is_certain(kText, 100));
}

}  // namespace
}  // namespace pgsink::postgres
