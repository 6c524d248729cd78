#include "plan/config.h"

#include <gmock/gmock.h>

#include "base/limits.h"
#include "plan/times.h"

namespace pgsink {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> mistakes(std::string_view text) {
  std::vector<std::string> lines;
  for (const Finding& finding : parse_config(text, Kind::Apiary).findings) {
    lines.push_back(finding.message + ". " + finding.hint);
  }
  return lines;
}

std::string repeated(std::string_view piece, size_t count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

TEST(Config, ListsEveryMistakeWithLineKeyAndNearestName) {
  EXPECT_THAT(
      mistakes("defaults:\n"
               "  exclude_colums: [a]\n"
               "  deletes: miror\n"
               "tables:\n"
               "  tasks:\n"
               "    filters:\n"
               "      - {column: state, op: notin, value: [a]}\n"
               "    extra_fields: {a: '${tabel}', b: {value: 1, type: bigitn}}\n"),
      ElementsAre(
          R"(line 2, defaults.exclude_colums: unknown key. Did you mean "exclude_columns"?)",
          R"(line 3, defaults.deletes: unknown policy "miror". Did you mean "mirror"?)",
          R"(line 7, tables.tasks.filters[0].op: unknown operator "notin". Did you mean "not_in"?)",
          HasSubstr(R"(extra_fields.a: unknown placeholder ${tabel}. Did you mean "table"?)"),
          HasSubstr(R"(b.type: unknown type "bigitn". Did you mean "bigint"?)")));
}

TEST(Config, NamesTheCauseOfEachMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"defaults: {enabled: perhaps}", "neither true nor false"},
      {"defaults: {include_columns: [a]}", "cannot be a default"},
      {"defaults: {exclude_columns: 'a, b'}", "needs a list"},
      {"defaults: {since: 30d}", "\"30d\" is not a date"},
      {"defaults: {since: 2026}", "is not a date"},
      {"defaults: {since: 01/02/2026}", "Write the year first"},
      {"defaults: {since: 2026-02-30}", "is not a date"},
      {"defaults: {since: '2026-01-01T03:00:00-04:00', until: '2026-01-01T06:00:00Z'}",
       "not before"},
      {"defaults: {filters: [status = done]}", "is not a filter"},
      {"defaults: {filters: [{op: is_null}]}", "has no column"},
      {"defaults: {filters: [{column: a}]}", "has no op"},
      {"defaults: {filters: [{column: a, op: eq, value: ~}]}", "eq needs a value"},
      {"defaults: {filters: [{column: a, op: eq, value: [1]}]}", "not a list"},
      {"defaults: {filters: [{column: a, op: in, value: 1}]}", "needs a list"},
      {"defaults: {filters: [{column: a, op: not_in, value: []}]}", "not empty"},
      {"defaults: {filters: [{column: a, op: in, value: [1, ~]}]}", "value[1]: needs one value"},
      {"defaults: {filters: [{column: a, op: is_null, value: 1}]}", "takes no value"},
      {"defaults: {extra_fields: {a: {type: text}}}", "has no value"},
      {"defaults: {extra_fields: {a: '${now'}}", "never closed"},
      {"defaults: {extra_fields: {a: '${env:A:-b}'}}", "no fallback"},
      {"defaults: {extra_fields: {" + std::string(64, 'a') + ": 1}}", "longer than 63"},
      {"tables: [tasks]", "needs keys and values"},
      {"tables: {tasks: {since: 2026-01-01}}", "unknown key"},
      {"tables: {tasks: {target: jobs}}", "unknown key"},
      {"tables: {tasks: {ignore_global_filters: true}}", "nothing to ignore"},
      {"tables: {tasks: {parent: runs}}", "needs a column and a table"},
      {"tables: {tasks: {types: {a: ''}}}", "needs a PostgreSQL type"},
      {"tables:\n  tasks:\n  tasks:", "line 3, tables.tasks: repeats the key on line 2"},
      {"tables: {tasks: {}, TASKS: {}}", "names the same table"},
      {"tables: {}\nTables: {}", "another letter case"},
      {"tables: {}\n---\ndefaults: {}", "line 3: a second document"},
      {"tables: {a: [}", "not valid YAML: line 1"},
      {"tables:\n\ttasks: {}", "tabs"},
      {"tables: {\"caf\xe9\": {}}", "UTF-8"},
      {"defaults: {exclude_columns: [a,\u00a0b]}", "no-break space"},
      {"defaults:\n  enabled:\u00a0no\n  deletes: keep", "no-break space"},
      {"defaults: {extra_fields: {a b: 1}}", "not an identifier"},
      {"tables: {<<: 1}", "<< must name a map"},
  };
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(mistakes(text), testing::Contains(HasSubstr(cause))) << text;
  }
}

TEST(Config, AnUnknownKeyInAFilterIsOnlyAWarning) {
  const Config config =
      parse_config("defaults: {filters: [{column: a, op: is_null, why: b}]}", Kind::Apiary);
  ASSERT_EQ(config.findings.size(), 1);
  EXPECT_EQ(config.findings[0].severity, Severity::Warning);
}

TEST(Config, ReadsAFileAsPeopleSaveIt) {
  const std::string clean = "defaults:\n  enabled: false\n  since: '2026-01-02'\n";
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text : std::vector<std::string>{
           clean, utf16, "\xef\xbb\xbf" + clean, "---\n" + clean + "...\n---\n",
           "defaults:\r\n  enabled: false\r\n  since: 2026-01-02\r\n",
           "defaults:\r  enabled: false\r  since: 2026-01-02\r",
           "Defaults:\n  ENABLED: No\n  Since: 2026/1/2  # why\n",
           R"({"defaults": {"enabled": false, "since": "20260102"}})",
           "defaults: {enabled: off, since: 2026-01-02T01:00:00+01:00, until: ~, filters: }"}) {
    const Config config = parse_config(text, Kind::Apiary);
    EXPECT_THAT(mistakes(text), ElementsAre()) << text;
    EXPECT_EQ(config.defaults.enabled, false) << text;
    EXPECT_EQ(config.since, parse_instant("2026-01-02 00:00:00")) << text;
  }
}

TEST(Config, OwnKeysWinOverMergedOnes) {
  const Config config = parse_config(
      "tables:\n"
      "  a: &a {enabled: false, deletes: keep}\n"
      "  b: &b {deletes: mark, exclude_columns: [x]}\n"
      "  c: {enabled: true, <<: [*a, *b]}\n",
      Kind::Sqlite);
  const Rules& merged = config.find("c")->rules;
  EXPECT_EQ(merged.enabled, true);
  EXPECT_EQ(merged.deletes, Deletes::Keep);
  EXPECT_EQ(merged.exclude_columns.at(0).name, "x");
}

TEST(Config, PostgresTablesHaveASchemaAndMayBeRenamed) {
  const Config config = parse_config("tables: {a: , sales.a: {target: b}}", Kind::Postgres);
  EXPECT_EQ(config.tables.at(0).name, "public.a");
  EXPECT_EQ(config.find("sales.a")->target, "b");
  EXPECT_THROW(parse_config("tables: {a: , public.a: }", Kind::Postgres).require_valid(), Error);
}

TEST(Config, RefusesWhatWouldExhaustTheServer) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) {
    const std::string name = "a" + std::to_string(i);
    const std::string alias = "*a" + std::to_string(i - 1);
    bomb += name + ": &" + name + " [" + alias + ", " + alias + ", " + alias + "]\n";
  }
  EXPECT_THAT(mistakes(bomb), ElementsAre(HasSubstr("larger than the limit")));
  EXPECT_THAT(mistakes(std::string(limits::kConfigBytes + 1, ' ')),
              ElementsAre(HasSubstr("larger than the limit")));
  EXPECT_THAT(mistakes("a: &a [*a]"), ElementsAre(HasSubstr("inside its own anchor")));
  EXPECT_THAT(mistakes(repeated("[", 5000)), ElementsAre(HasSubstr("deep")));
  EXPECT_THAT(mistakes(repeated("- ", 5000)), ElementsAre(HasSubstr("deep")));
  EXPECT_THAT(mistakes(", a"), ElementsAre(HasSubstr("a comma")));
}

TEST(Config, ACopyKeepsLinesAndTypes) {
  const YamlNode copy =
      read_yaml(write_yaml(read_yaml("# note\na:\n\n  - '1'\n  - 1\nb: \"x\\ny\"")));
  const auto& list = copy.children.at(0).children;
  EXPECT_EQ(list.at(0).typed(), YamlNode::Typed());
  EXPECT_EQ(list.at(1).typed(), YamlNode::Typed(int64_t{1}));
  EXPECT_EQ(list.at(1).line, 5);
  EXPECT_EQ(copy.children.at(1).line, 6);
  EXPECT_EQ(copy.children.at(1).text, "x\ny");
}

TEST(Duration, FollowsGo) {
  EXPECT_EQ(parse_duration("1m30s"), 90s);
  EXPECT_EQ(parse_duration("1.5h"), 90min);
  EXPECT_EQ(parse_duration(".5S"), 500ms);
  EXPECT_EQ(parse_duration("250µs"), 250us);
  EXPECT_EQ(parse_duration("1ns"), 1us);
  for (const char* text : {"", "10", "0s", "-1s", "1d", "s", "1..2s", "1e3s", "9999999h"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Placeholders, AVariablesValueIsNotExpandedAgain) {
  setenv("PGSINK_TEST_VALUE", "{now} ${table}", 1);
  std::string text;
  for (const Piece& piece : parse_placeholders(expand_extra("$${ env:PGSINK_TEST_VALUE }${now}"))) {
    text += piece.form == Piece::Form::Text ? piece.text : "<placeholder>";
  }
  EXPECT_EQ(text, "${now} ${table}<placeholder>");
  EXPECT_EQ(expand_dsn("a${env:PGSINK_TEST_VALUE}b${"), "a{now} ${table}b${");
  EXPECT_THROW(expand_dsn("${now}"), Error);
  EXPECT_THROW(expand_dsn("${env:PGSINK_TEST_UNSET}"), Error);
}

}  // namespace
}  // namespace pgsink
