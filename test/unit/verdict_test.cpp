#include "sink/verdict.h"

#include <gmock/gmock.h>

namespace pgsink {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

constexpr size_t kMark = 9;
constexpr RowFacts kSelected;
constexpr RowFacts kGone{.presence = Presence::Gone};
constexpr RowFacts kFilteredOut{.presence = Presence::FilteredOut};
constexpr RowFacts kRefused{.outcome = Outcome::Refused};

struct Decided : Verdict {
  Decided(const Verdict& stored, const RowFacts& facts, Deletes deletes) : Verdict(stored) {
    decide(facts, deletes, kMark);
    count(facts, deletes, tally);
  }

  Tally tally;
};

auto counts(int source_rows, int missing, int different, int extra) {
  return FieldsAre(source_rows, missing, different, extra, 0, 0, 0);
}

TEST(Verdict, InsertsOnlyASelectedRowThatConverts) {
  EXPECT_EQ(Decided({}, kSelected, Deletes::Keep).write, Write::Insert);
  EXPECT_EQ(Decided({}, kRefused, Deletes::Keep).write, Write::None);
  EXPECT_THAT(Decided({}, kRefused, Deletes::Keep).tally, counts(1, 1, 0, 0));
  for (const Deletes deletes : {Deletes::Keep, Deletes::Mirror, Deletes::Mark}) {
    EXPECT_EQ(Decided({}, kGone, deletes).write, Write::None);
    EXPECT_THAT(Decided({}, kFilteredOut, deletes).tally, counts(0, 0, 0, 0));
  }
}

TEST(Verdict, LeavesAnEqualRowAlone) {
  const Decided equal({.exists = true}, kSelected, Deletes::Mark);
  EXPECT_EQ(equal.write, Write::None);
  EXPECT_THAT(equal.tally, counts(1, 0, 0, 0));
}

TEST(Verdict, TreatsADeletedRowByThePolicy) {
  const Verdict stored{.exists = true};
  EXPECT_EQ(Decided(stored, kGone, Deletes::Keep).write, Write::None);
  EXPECT_EQ(Decided(stored, kGone, Deletes::Mirror).write, Write::Delete);
  const Decided marked(stored, kGone, Deletes::Mark);
  EXPECT_EQ(marked.write, Write::Update);
  EXPECT_THAT(marked.differing, ElementsAre(kMark));
  EXPECT_THAT(marked.tally, counts(0, 0, 0, 1));
  EXPECT_EQ(Decided({.exists = true, .marked = true}, kGone, Deletes::Mark).write, Write::None);
}

TEST(Verdict, TakesTheMarkOffARowThatReturnsUnderAnyPolicy) {
  for (const Deletes deletes : {Deletes::Keep, Deletes::Mirror, Deletes::Mark}) {
    const Decided back({.exists = true, .marked = true, .differing = {2}}, kSelected, deletes);
    EXPECT_EQ(back.write, Write::Update);
    EXPECT_THAT(back.differing, ElementsAre(2, kMark));
    EXPECT_THAT(back.tally, counts(1, 0, 1, 0));
  }
}

TEST(Verdict, KeepsTheLastGoodVersionOfARefusedRow) {
  const Decided refused({.exists = true, .marked = true}, kRefused, Deletes::Mark);
  EXPECT_EQ(refused.write, Write::None);
  EXPECT_THAT(refused.tally, counts(1, 0, 1, 0));
}

TEST(Verdict, KeepsAnArchivedRowCurrentAfterItLeavesTheFilter) {
  EXPECT_EQ(Decided({.exists = true, .differing = {1}}, kFilteredOut, Deletes::Keep).write,
            Write::Update);
}

}  // namespace
}  // namespace pgsink
