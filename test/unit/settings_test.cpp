#include "plan/settings.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "plan/configure.h"

namespace pgsink {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

template <typename Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.sqlstate + " " + error.message + " " + error.hint + error.detail;
  }
  return "accepted";
}

std::string verdict(const Options& options, OptionOwner owner = OptionOwner::Server,
                    bool may_read_files = true) {
  return refusal([&] { validate_options(owner, options, may_read_files); });
}

TEST(Settings, DefaultToTheServersName) {
  const Settings settings = read_settings("prod", {{"database", "/a.db"}});
  EXPECT_EQ(settings.schema, "prod");
  EXPECT_EQ(settings.instance, "prod");
  EXPECT_TRUE(settings.has_instance_column);
  EXPECT_FALSE(read_settings("s", {{"kind", "SQLite"}}).has_instance_column);
  EXPECT_TRUE(read_settings("s", {{"kind", "sqlite"}, {"instance", "a"}}).has_instance_column);
}

TEST(Settings, RefuseBadServerOptions) {
  const std::vector<std::pair<Options, std::string>> cases = {
      {{}, R"("database" is required)"},
      {{{"databse", "/a"}},
       R"(HV00D invalid option "databse" for a server Did you mean "database")"},
      {{{"database", "a.db"}}, "not an absolute path"},
      {{{"kind", "sqlit"}}, R"(Did you mean "sqlite")"},
      {{{"schema", "pg_x"}}, "reserved"},
      {{{"schema", std::string(64, 'x')}}, "63 bytes"},
      {{{"instance", " "}}, "blank"},
      {{{"interval", "10"}}, "units"},
      {{{"overlap", "0s"}}, "above zero"},
      {{{"batch_size", "-1"}}, "whole number"},
      {{{"migrate", "maybe"}}, "true or false"},
      {{{"password", "x"}}, "an option of a user mapping"},
      {{{"database", "/a"}, {"host", "h"}}, "does not apply to kind apiary"},
      {{{"database", "/a"}, {"kind", "postgres"}}, "does not apply to kind postgres"},
      {{{"kind", "postgres"}, {"port", "65536"}}, "65535"},
      {{{"kind", "postgres"}, {"sslmode", "disable"}}, "encryption"},
      {{{"database", "/a"}, {"config", "tabels: {}"}}, R"(Did you mean "tables")"},
  };
  for (const auto& [options, cause] : cases) EXPECT_THAT(verdict(options), HasSubstr(cause));
}

TEST(Settings, EachObjectHasItsOwnOptions) {
  EXPECT_EQ(verdict({{"user", "a"}, {"password", "b"}}, OptionOwner::UserMapping), "accepted");
  EXPECT_EQ(verdict({{"table", "a"}, {"on_error", "NULL"}}, OptionOwner::ForeignTable), "accepted");
  EXPECT_EQ(verdict({{"column_name", "a"}}, OptionOwner::Column), "accepted");
  EXPECT_THAT(verdict({{"on_error", "skip"}}, OptionOwner::ForeignTable), HasSubstr("error, null"));
  EXPECT_THAT(verdict({{"database", "/a"}}, OptionOwner::Wrapper), HasSubstr("option of a server"));
}

TEST(Settings, FilesAndTheEnvironmentTakeAPrivilege) {
  const auto unprivileged = [](Options options) {
    options.emplace_back("kind", options.front().first == "database" ? "sqlite" : "postgres");
    return verdict(options, OptionOwner::Server, false).substr(0, 5);
  };
  EXPECT_EQ(unprivileged({{"database", "/a"}}), "42501");
  EXPECT_EQ(unprivileged({{"sslrootcert", "/a"}}), "42501");
  EXPECT_EQ(unprivileged({{"config", R"(tables: {a: {extra_fields: {b: "\x24{ ENV:HOME}"}}})"}}),
            "42501");
  EXPECT_EQ(unprivileged({{"host", "h"}}), "accep");
  EXPECT_EQ(verdict({{"database", "/a"}, {"config", "defaults: {extra_fields: {a: '${env:NO}'}}"}}),
            "accepted");
}

const std::string kSource = "source: {dsn: 'sqlite:///a.db', instance: it's}\n";

TEST(Configure, CreatesAServerWithTheFilesDefaults) {
  EXPECT_EQ(configure_statement("a\"b", kSource, std::nullopt, true),
            R"(CREATE SERVER "a""b" FOREIGN DATA WRAPPER pgsink OPTIONS ("database" '/a.db', )"
            R"("instance" 'it''s', "migrate" 'false', "schema" 'apiary'))");
}

TEST(Configure, AltersOnlyWhatDiffers) {
  Options present = {
      {"database", "/a.db"}, {"instance", "it's"}, {"migrate", "false"}, {"schema", "apiary"}};
  EXPECT_EQ(configure_statement("a", kSource, present, false), "");
  present.emplace_back("wake", "/a.sock");
  EXPECT_EQ(
      configure_statement("a", kSource + "sync: {interval: 1m, batch_size: 0}\ntarget: {schema: b}",
                          present, true),
      R"(ALTER SERVER "a" OPTIONS ("interval" '1m', SET "schema" 'b', DROP "wake"))");
}

TEST(Configure, ListsTheMistakesOfAllSections) {
  const std::string text =
      "source: {dsn: a.db, wake: /a.sock}\n"
      "sync: {interval: 1d, batch_size: -1}\n"
      "tables: {task_exections: {enable: false}}\n";
  EXPECT_THAT(refusal([&] { configure_statement("a", text, std::nullopt, true); }),
              AllOf(HasSubstr("source.dsn: is not an absolute path"), HasSubstr("unix://"),
                    HasSubstr("source.instance: is required"), HasSubstr("line 2, sync.interval"),
                    HasSubstr("sync.batch_size"), HasSubstr(R"(mean "task_executions")"),
                    HasSubstr(R"(mean "enabled")")));
}

TEST(Configure, NeverRepeatsTheTargetsConnectionString) {
  for (const char* target :
       {"target: {dsn: 'postgres://u:secret@h/${env:UNSET}'}", "target: postgres://u:secret@h/d",
        "target:\n  dsn:postgres://u:secret@h/d", "target: {dsn: postgres://u:a,secret@h/d}",
        "target: {dsn: host=h password=a,secret}", "target: {dns: password=secret}",
        "target: {dsn: \"password=secret}", "defaults: {}  # dsn: password=secret"}) {
    std::string statement;
    const std::string said = refusal(
        [&] { statement = configure_statement("a", kSource + target, std::nullopt, true); });
    EXPECT_THAT(said + statement, Not(HasSubstr("secret"))) << target;
  }
}

TEST(Configure, ReadsTheEnvironmentOnlyWithThePrivilege) {
  setenv("PGSINK_TEST_FOLDER", "/srv", 1);
  const char* text = "source: {dsn: '${env:PGSINK_TEST_FOLDER}/a.db', instance: a}";
  EXPECT_THAT(configure_statement("a", text, std::nullopt, true), HasSubstr("'/srv/a.db'"));
  EXPECT_THAT(refusal([&] { configure_statement("a", text, std::nullopt, false); }),
              HasSubstr("42501"));
}

}  // namespace
}  // namespace pgsink
