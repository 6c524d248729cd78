#include <gtest/gtest.h>

#include "source/postgres/pgoutput.h"
#include "source/postgres/position.h"
#include "source/postgres/shape.h"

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

TEST(Shape, TellsATruncateFromARewrite) {
  CapturedTable table{.source = {.name = "public.t", .last_number = 1, .storage = "1"}};
  table.source.columns = {{.name = "v", .number = 1, .version = "1"}};
  table.reads = {{table.source.columns[0]}};
  const Shape before = Shape::parse(Shape::of(table).stored());
  EXPECT_EQ(before.stored(), Shape::of(table).stored());

  SourceRelation now = table.source;
  now.storage = "2";
  EXPECT_EQ(evolution(before, now).kind, Evolution::Kind::InStep);
  now.columns[0].version = "2";
  EXPECT_EQ(evolution(before, now).kind, Evolution::Kind::Unheard);
  now.columns[0].name = "w";
  EXPECT_EQ(evolution(before, now).reason, R"(column "v" was renamed to "w")");
}

}  // namespace
}  // namespace pgsink::postgres
