#include "plan/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/error.h"
#include "plan/config.h"
#include "plan/names.h"
#include "plan/spelling.h"
#include "plan/times.h"

namespace pgsink {
namespace {

using Text = const std::string&;

// In the order of Kind.
constexpr std::array<std::string_view, 3> kKindNames = {"apiary", "sqlite", "postgres"};

constexpr unsigned bit(Kind kind) { return 1U << static_cast<unsigned>(kind); }
constexpr unsigned kFileKinds = bit(Kind::Apiary) | bit(Kind::Sqlite);
constexpr unsigned kAllKinds = kFileKinds | bit(Kind::Postgres);

// Thrown by an option's reader, which does not know the option's name.
struct BadValue {
  std::string problem;
  std::string hint;
};

size_t one_of(Text value, Choices choices) {
  if (const auto index = find_choice(value, choices)) return *index;
  throw BadValue{fmt::format("cannot be \"{}\"", value), suggest(value, choices)};
}

std::string not_blank(Text value) {
  if (trim(value).empty()) throw BadValue{"is blank", "Give it a value, or leave it out."};
  return value;
}

std::string absolute_path(Text value) {
  if (value.starts_with('/')) return value;
  throw BadValue{"is not an absolute path",
                 "Give a plain path on the PostgreSQL server's host, starting with /."};
}

std::string file_pattern(Text value) {
  if (value.find_first_of("*?[") != std::string::npos) return absolute_path(value);
  throw BadValue{"has no wildcard", "For one file, use the option \"database\"."};
}

std::string schema_name(Text value) {
  if (const auto problem = schema_problem(value)) {
    throw BadValue{std::string(*problem), "Choose another name for the target schema."};
  }
  return value;
}

std::chrono::microseconds duration(Text value) {
  if (const auto parsed = parse_duration(value)) return *parsed;
  throw BadValue{fmt::format("cannot be \"{}\"", value), std::string(kDurationHint)};
}

size_t positive_number(Text value, size_t largest) {
  const size_t number = ascii::parse_number<size_t>(trim(value)).value_or(0);
  if (number > 0 && number <= largest) return number;
  throw BadValue{fmt::format("cannot be \"{}\"", value),
                 fmt::format("Give a whole number from 1 to {}.", largest)};
}

// One for all hosts, or one for each, as libpq takes them.
std::string port_list(Text value) {
  const size_t comma = value.find(',');
  const std::string first = std::to_string(positive_number(value.substr(0, comma), UINT16_MAX));
  return comma == std::string::npos ? first : first + "," + port_list(value.substr(comma + 1));
}

// The option is an upper bound, so a smaller batch honours it.
size_t batch_size(Text value) {
  constexpr size_t kLargestUseful = 100'000;
  return std::min(positive_number(value, INT64_MAX), kLargestUseful);
}

bool on_or_off(Text value) {
  if (const auto parsed = parse_switch(value)) return *parsed;
  throw BadValue{fmt::format("cannot be \"{}\"", value), "Write true or false."};
}

void check_time_unit(Text value, Settings& /*settings*/) { one_of(value, kTimeUnitNames); }

struct OptionRule {
  std::string_view name;
  void (*read)(Text value, Settings& settings) = [](Text, Settings&) {};
  OptionOwner owner = OptionOwner::Server;
  unsigned kinds = kAllKinds;
  bool names_a_file = false;
};

constexpr std::array<std::string_view, 2> kEncryption = {"require", "prefer"};
constexpr std::array<std::string_view, 2> kOnError = {"error", "null"};

constexpr auto kRules = std::to_array<OptionRule>({
    {"kind", [](Text v, Settings& s) { s.kind = static_cast<Kind>(one_of(v, kKindNames)); }},
    {.name = "database",
     .read = [](Text v, Settings& s) { s.database = absolute_path(v); },
     .kinds = kFileKinds,
     .names_a_file = true},
    {.name = "databases",
     .read = [](Text v, Settings& s) { s.databases = file_pattern(v); },
     .kinds = kFileKinds,
     .names_a_file = true},
    {"schema", [](Text v, Settings& s) { s.schema = schema_name(v); }},
    {"instance", [](Text v, Settings& s) { s.instance = not_blank(v); }},
    {.name = "wake",
     .read = [](Text v, Settings& s) { s.wake = absolute_path(v); },
     .kinds = bit(Kind::Apiary),
     .names_a_file = true},
    {"interval", [](Text v, Settings& s) { s.interval = duration(v); }},
    {.name = "overlap",
     .read = [](Text v, Settings& s) { s.overlap = duration(v); },
     .kinds = kFileKinds},
    {"batch_size", [](Text v, Settings& s) { s.batch_size = batch_size(v); }},
    {"migrate", [](Text v, Settings& s) { s.migrate = on_or_off(v); }},
    {"distribute", [](Text v, Settings& s) { s.distribute = on_or_off(v); }},
    {"config", [](Text v, Settings& s) { s.config = v; }},
    {.name = "host",
     .read = [](Text v, Settings& s) { s.host = not_blank(v); },
     .kinds = bit(Kind::Postgres)},
    {.name = "port",
     .read = [](Text v, Settings& s) { s.port = port_list(v); },
     .kinds = bit(Kind::Postgres)},
    {.name = "dbname",
     .read = [](Text v, Settings& s) { s.dbname = not_blank(v); },
     .kinds = bit(Kind::Postgres)},
    {.name = "encryption",
     .read = [](Text v, Settings& s) { s.require_encryption = one_of(v, kEncryption) == 0; },
     .kinds = bit(Kind::Postgres)},
    {.name = "sslrootcert",
     .read = [](Text v, Settings& s) { s.sslrootcert = absolute_path(v); },
     .kinds = bit(Kind::Postgres),
     .names_a_file = true},

    {.name = "user", .owner = OptionOwner::UserMapping},
    {.name = "password", .owner = OptionOwner::UserMapping},
    {.name = "table", .owner = OptionOwner::ForeignTable},
    {.name = "instance", .owner = OptionOwner::ForeignTable},
    {.name = "on_error",
     .read = [](Text v, Settings&) { one_of(v, kOnError); },
     .owner = OptionOwner::ForeignTable},
    {.name = "column_name", .owner = OptionOwner::Column},
    {.name = "time_format", .read = check_time_unit, .owner = OptionOwner::Column},
    {.name = "inferred_time_format", .read = check_time_unit, .owner = OptionOwner::Column},
});

// In the order of OptionOwner.
constexpr std::array<std::string_view, 5> kOwnerNames = {
    "the wrapper", "a server", "a user mapping", "a foreign table", "a column"};

std::string_view owner_name(OptionOwner owner) {
  return kOwnerNames.at(static_cast<size_t>(owner));
}

std::string hint_for_unknown(Text name, OptionOwner owner) {
  if (name == "sslmode") return "Use the option encryption, with 'require' or 'prefer'.";
  std::vector<std::string_view> valid;
  for (const OptionRule& rule : kRules) {
    if (rule.name == name) return fmt::format("It is an option of {}.", owner_name(rule.owner));
    if (rule.owner == owner) valid.push_back(rule.name);
  }
  return suggest(name, valid);
}

const OptionRule& rule_for(Text name, OptionOwner owner) {
  for (const OptionRule& rule : kRules) {
    if (rule.name == name && rule.owner == owner) return rule;
  }
  throw Error(sqlstate::kInvalidOptionName,
              fmt::format("invalid option \"{}\" for {}", name, owner_name(owner)),
              hint_for_unknown(name, owner));
}

Settings read_options(OptionOwner owner, const Options& options) {
  Settings settings;
  for (const auto& [name, value] : options) {
    try {
      rule_for(name, owner).read(value, settings);
    } catch (const BadValue& bad) {
      throw Error(sqlstate::kInvalidParameter, fmt::format("option \"{}\" {}", name, bad.problem),
                  bad.hint);
    }
  }
  return settings;
}

void require_kind(const OptionRule& rule, Kind kind) {
  if ((rule.kinds & bit(kind)) != 0) return;
  throw Error(sqlstate::kInvalidOptionName,
              fmt::format("option \"{}\" does not apply to kind {}", rule.name,
                          kKindNames.at(static_cast<size_t>(kind))),
              fmt::format("Remove it, or set the option kind '{}'.",
                          kKindNames.at(static_cast<size_t>(std::countr_zero(rule.kinds)))));
}

}  // namespace

Settings read_settings(const std::string& server, const Options& options) {
  Settings settings = read_options(OptionOwner::Server, options);
  settings.server = server;
  settings.has_instance_column =
      settings.kind == Kind::Apiary || !settings.instance.empty() || !settings.databases.empty();
  if (!settings.instance.empty()) settings.instance_prefix = settings.instance + "/";
  if (settings.schema.empty()) settings.schema = server;
  if (settings.instance.empty()) settings.instance = server;
  return settings;
}

void require_file_rights(bool may_read_files, std::string_view what) {
  if (may_read_files) return;
  throw Error(
      sqlstate::kInsufficientPrivilege,
      fmt::format("only a role with the privileges of pg_read_server_files may use {}", what),
      "Have a superuser run GRANT pg_read_server_files TO your role, or create the server "
      "and make you its owner.");
}

void validate_options(OptionOwner owner, const Options& options, bool may_read_files) {
  const Settings settings = read_options(owner, options);
  if (owner != OptionOwner::Server) return;
  for (const auto& option : options) {
    const OptionRule& rule = rule_for(option.first, owner);
    require_kind(rule, settings.kind);
    if (rule.names_a_file) {
      require_file_rights(may_read_files, fmt::format("the option \"{}\"", rule.name));
    }
  }
  if (!settings.databases.empty() && !(settings.database.empty() && settings.wake.empty())) {
    throw Error(sqlstate::kInvalidParameter,
                fmt::format(R"(a server cannot have both "databases" and "{}")",
                            settings.wake.empty() ? "database" : "wake"),
                "Drop one of the two options.");
  }
  if (settings.kind != Kind::Postgres && settings.database.empty() && settings.databases.empty()) {
    throw Error(sqlstate::kInvalidParameter, "option \"database\" is required",
                "Add OPTIONS (database '/absolute/path/of/the/file.db').");
  }
  if (settings.distribute && settings.kind != Kind::Apiary && settings.instance.empty()) {
    throw Error(sqlstate::kInvalidParameter, "option \"distribute\" needs the option \"instance\"",
                "Add an instance name. The tables are distributed by the column that holds it.");
  }
  const Config config = parse_config(settings.config, settings.kind);
  config.require_valid();
  if (config.reads_environment) require_file_rights(may_read_files, "${env:...}");
}

}  // namespace pgsink
