#include "plan/plan.h"

#include <gmock/gmock.h>

#include <array>

#include "base/error.h"
#include "base/limits.h"
#include "plan/names.h"
#include "values/text.h"

namespace pgsink {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Value = Filter::Value;

SourceTable table(std::string name, std::vector<SourceColumn> columns,
                  std::vector<std::string> key = {"id"}) {
  return {std::move(name), SourceTable::Form::Table, std::move(columns), std::move(key), "rowid"};
}

SourceTable attempts() {
  return table("dispatch_attempts", {{"id", "TEXT"},
                                     {"claim_token", "TEXT"},
                                     {"state", "TEXT"},
                                     {"started_at", "TIMESTAMP"},
                                     {"finished_at", "TIMESTAMP"},
                                     {"cost", "REAL"},
                                     {"ok", "BOOLEAN"}});
}

Plan plan_for(const std::string& config, std::vector<SourceTable> tables = {attempts()},
              const std::string& kind = "apiary") {
  return make_plan(read_settings("host", {{"kind", kind}, {"config", config}}),
                   {std::move(tables)});
}

Plan plan_attempts(const std::string& rules) {
  return plan_for("tables: {dispatch_attempts: {" + rules + "}}");
}

std::vector<std::string> said(const Plan& plan, Severity severity = Severity::Error) {
  std::vector<std::string> lines;
  for (const Finding& finding : plan.findings) {
    if (finding.severity == severity) lines.push_back(finding.message + ". " + finding.hint);
  }
  return lines;
}

std::string layout(const std::vector<ColumnPlan>& columns) {
  std::string text;
  for (const ColumnPlan& column : columns) text += (text.empty() ? "" : " ") + column.name;
  return text;
}

std::string layout(const Plan& plan) { return layout(plan.tables.at(0).columns); }

TEST(Plan, LeavesOutLeaseTokensUnlessAskedFor) {
  const Plan plan = plan_for("");
  EXPECT_EQ(layout(plan),
            "apiary_instance id state started_at finished_at cost ok apiary_deleted_at");
  EXPECT_THAT(plan.tables[0].excluded, ElementsAre("claim_token"));
  EXPECT_THAT(plan.tables[0].key, ElementsAre(1));
  EXPECT_TRUE(plan.tables[0].cursor_is_time);
  EXPECT_EQ(layout(plan_attempts(
                "deletes: keep, include_columns: [Claim_Token, state, finished_at, id]")),
            "apiary_instance claim_token state finished_at id");
}

TEST(Plan, MergesDefaultsWithATablesRules) {
  const Plan plan = plan_for(
      "defaults: {exclude_columns: [COST], deletes: mirror, extra_fields: {z: 1.0, a: x,"
      "  apiary_instance: '${source.instance}'}}\n"
      "tables: {Dispatch_Attempts: {exclude_columns: [ok], extra_fields: {a: '${now}',"
      "  b: '${table}/${source.instance}/${ row.STATE }'}}}");
  EXPECT_THAT(said(plan), IsEmpty());
  EXPECT_EQ(layout(plan), "apiary_instance id state started_at finished_at a b z");
  const auto& columns = plan.tables[0].columns;
  EXPECT_EQ(columns[5].type, "timestamp with time zone");
  EXPECT_EQ(columns[6].parts.at(0).text, "dispatch_attempts/host/");
  EXPECT_EQ(columns[6].parts.at(1).column, 2);
  EXPECT_EQ(columns[7].parts.at(0).text, "1");
}

TEST(Plan, AnExtraFieldTakesEachOfTheEightTypes) {
  for (const std::string type : {"text", "bigint", "Double Precision", "boolean", "timestamptz",
                                 "jsonb", "bytea", "numeric"}) {
    EXPECT_THAT(said(plan_attempts("extra_fields: {a: {value: '${row.id}', type: " + type + "}}")),
                IsEmpty());
  }
}

TEST(Plan, RefusesWhatCouldNotRun) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"exclude_columns: [id]", R"(key column "id" cannot be left out)"},
      {"exclude_columns: [finished_at]", R"(cursor column "finished_at" cannot be left out)"},
      {"include_columns: [id, finished_at]", R"(state column "state" cannot be left out)"},
      {"include_columns: [stat]", R"(no column "stat". Did you mean "state"?)"},
      {"types: {cots: numeric}", R"(Did you mean "cost"?)"},
      {"cursor: nothing", "line 1, tables.dispatch_attempts.cursor: there is no column"},
      {"class: follow_parent", "needs a parent"},
      {"filters: [{column: x, op: is_null}]", "there is no column"},
      {"filters: [{column: started_at, op: gt, value: 14d}]", "is not a date"},
      {"extra_fields: {claim_token: x}", "the source has a column of that name"},
      {"extra_fields: {apiary_instance: other}", "uses that name itself"},
      {"extra_fields: {xmin: x}", "uses that name itself"},
      {"extra_fields: {a: '${row.claim_token}'}", "not replicated"},
      {"extra_fields: {a: '${env:PGSINK_TEST_UNSET}'}", "PGSINK_TEST_UNSET is not set"},
      {"extra_fields: {a: {value: x, type: bigint}}", "does not fit bigint"},
      {"extra_fields: {a: {value: soon, type: timestamptz}}", "does not fit"},
      {"enabled: false", "no table is enabled"},
  };
  for (const auto& [rules, cause] : cases) {
    const Plan plan = plan_attempts(rules);
    EXPECT_THAT(said(plan), Contains(HasSubstr(cause))) << rules;
    EXPECT_THROW(plan.require_usable(), Error);
  }
  EXPECT_THAT(said(plan_for("tables: {dispatch_atempts: }")),
              ElementsAre(HasSubstr(R"(Did you mean "dispatch_attempts"?)")));
}

TEST(Plan, AnExclusionThatResemblesACopiedColumnIsAnError) {
  const std::vector tables = {table("runs", {{"id"}, {"input_prompt"}, {"ssn"}, {"n"}})};
  const auto plans_with = [&](const std::string& name) {
    const std::string rule = "{exclude_columns: ['" + name + "']}";
    return std::array{plan_for("defaults: " + rule, tables, "sqlite"),
                      plan_for("tables: {runs: " + rule + "}", tables, "sqlite")};
  };
  for (const char* name : {"input_promt", "inputPrompt", "input-prompt", " input_prompt", "prompt",
                           "prompts", "*_prompt", "runs.input_prompt", "input_prompt ssn"}) {
    for (const Plan& plan : plans_with(name)) {
      EXPECT_THAT(said(plan), ElementsAre(HasSubstr(R"(Did you mean "input_prompt"?)"))) << name;
    }
  }
  for (const char* name : {"password", "user_id", "classname", "m", ""}) {
    for (const Plan& plan : plans_with(name)) {
      EXPECT_THAT(said(plan), IsEmpty()) << name;
      EXPECT_THAT(said(plan, Severity::Warning), ElementsAre(HasSubstr("Check the name"))) << name;
    }
  }
  EXPECT_THAT(said(plan_attempts("exclude_columns: [cost, cots, claim_tokn]")), IsEmpty());
}

TEST(Plan, FilterValuesFollowTheirColumn) {
  const auto values = [](const std::string& column, const std::string& list) {
    const Plan plan =
        plan_attempts("filters: [{column: " + column + ", op: IN, value: " + list + "}]");
    return plan.tables.at(0).filters.at(0).values;
  };
  EXPECT_THAT(values("cost", "[1_000, 1.10, '2', 0x10]"),
              ElementsAre(Value(int64_t{1000}), Value(1.1), Value("2"), Value(int64_t{16})));
  EXPECT_THAT(values("state", "[1.10, 007, no, 2026-01-01]"),
              ElementsAre(Value("1.10"), Value("007"), Value("no"), Value("2026-01-01")));
  EXPECT_THAT(values("state", "[+4930, 2026_01, 0x10, -007, 12]"),
              ElementsAre(Value("+4930"), Value("2026_01"), Value("0x10"), Value("-007"),
                          Value(int64_t{12})));
  EXPECT_THAT(values("ok", "[True, 'no']"), ElementsAre(Value(int64_t{1}), Value(int64_t{0})));
  EXPECT_THAT(values("started_at", "[2000-01-01T01:00:01+01:00]"),
              ElementsAre(Value(int64_t{1'000'000})));
}

TEST(Plan, TheWindowIsAGlobalFilterOnTheTimeColumn) {
  const std::string defaults =
      "defaults: {since: 2000-01-01, until: 2000-01-02, filters: [{column: ok, op: ne, value: "
      "0}]}\n";
  const auto filters = plan_for(defaults).tables.at(0).filters;
  ASSERT_EQ(filters.size(), 3);
  EXPECT_EQ(filters[1].column, "started_at");
  EXPECT_EQ(filters[1].op, Filter::Op::Lt);
  EXPECT_TRUE(filters[1].compares_instants && filters[1].null_passes && filters[2].null_passes);
  EXPECT_THAT(plan_for(defaults + "tables: {dispatch_attempts: {ignore_global_filters: yes}}")
                  .tables.at(0)
                  .filters,
              IsEmpty());
}

TEST(Plan, DriftStopsOnlyEnabledTables) {
  const std::vector tables = {attempts(), table("tasks", {{"id", "TEXT"}}),
                              table("workflow_instance_snapshots", {{"instance_id", "TEXT"}})};
  EXPECT_THAT(said(plan_for("", tables)),
              ElementsAre(HasSubstr(R"(cursor column "updated_at")"), HasSubstr("parent table")));
  EXPECT_THAT(said(plan_for("defaults: {enabled: no}\ntables: {dispatch_attempts: {enabled: yes}}",
                            tables)),
              IsEmpty());
}

TEST(Plan, TheConfigCanBeACatalog) {
  const Plan plan = plan_for(
      "tables:\n"
      "  a: {class: open_row, key: N, cursor: n, state: {column: S, terminal: [done]}}\n"
      "  b: {class: follow_parent, parent: {column: A_ID, table: C}}\n",
      {table("a", {{"n", "INT"}, {"s", "TEXT"}}, {}), table("b", {{"id", "INT"}, {"a_id", "INT"}}),
       table("c", {{"id", "INT"}})},
      "sqlite");
  EXPECT_THAT(plan.findings, IsEmpty());
  EXPECT_EQ(layout(plan), "n s");
  EXPECT_EQ(plan.tables[0].state, "s");
  EXPECT_FALSE(plan.tables[0].cursor_is_time);
  const ParentLink link = plan.tables[1].parent.value();
  EXPECT_EQ(link.column + link.parent_table + link.parent_column, "a_idcid");
}

TEST(Plan, ATableWithoutAKeyMirrorsByRowid) {
  const Plan plan = plan_for("defaults: {deletes: keep}", {table("notes", {{"xmin"}}, {})});
  EXPECT_EQ(layout(plan), "apiary_instance pgsink_rowid xmin_");
  EXPECT_EQ(plan.tables[0].deletes, Deletes::Mirror);
  EXPECT_THAT(said(plan, Severity::Warning), Contains(HasSubstr("not in the catalog")));
}

TEST(Plan, RefusesTooManyColumns) {
  SourceTable wide = table("wide", {{"id"}});
  while (wide.columns.size() <= limits::kColumns) {
    wide.columns.push_back({"c" + std::to_string(wide.columns.size())});
  }
  EXPECT_THAT(said(plan_for("", {wide}, "sqlite")), ElementsAre(HasSubstr("limit of 1500")));
}

TEST(Plan, ImportsViewsAndDisabledTablesWithoutExcludedColumns) {
  SourceTable view = table("v", {{"cost"}, {"n"}}, {});
  view.form = SourceTable::Form::View;
  const Settings settings =
      read_settings("s", {{"config", "defaults: {enabled: false, exclude_columns: [cost]}"}});
  const auto plans = make_import_plans(settings, {{attempts(), view}}).tables;
  EXPECT_EQ(layout(plans.at(0).columns), "id state started_at finished_at ok");
  EXPECT_EQ(layout(plans.at(1).columns), "n");
  EXPECT_THAT(plan_for("", {view}, "sqlite").tables, IsEmpty());
}

TEST(Names, AreRenamedByThemselvesAlone) {
  const Settings apiary;
  EXPECT_EQ(target_column_name("xmin_", apiary), "xmin__");
  EXPECT_EQ(target_column_name("XMIN", apiary), "XMIN");
  EXPECT_EQ(target_column_name("apiary_deleted_at", apiary), "apiary_deleted_at_");
  EXPECT_EQ(target_table_name("apiary_quarantine", apiary), "apiary_quarantine_");
  EXPECT_EQ(target_table_name("apiary_quarantine", {.kind = Kind::Sqlite}), "apiary_quarantine");
  EXPECT_EQ(fit_name(""), "_02cc5d05");
  EXPECT_EQ(fit_name(std::string(63, 'a')), std::string(63, 'a'));

  std::string accents = "a";
  while (accents.size() < 70) accents += "é";
  EXPECT_NE(fit_name(accents + "1"), fit_name(accents + "2"));
  for (const std::string& name : {accents, std::string("caf\xe9")}) {
    EXPECT_TRUE(is_clean_text(fit_name(name)));
    EXPECT_LE(fit_name(name).size(), limits::kNameBytes);
  }
}

}  // namespace
}  // namespace pgsink
