#include "plan/file.h"

#include <fmt/core.h>

#include "base/error.h"
#include "plan/names.h"
#include "plan/read_rules.h"
#include "plan/times.h"
#include "values/ascii.h"

namespace pgsink {
namespace {

using Form = YamlNode::Form;

bool remove_scheme(std::string_view& text, std::string_view scheme) {
  if (!same_name(text.substr(0, scheme.size()), scheme)) return false;
  text.remove_prefix(scheme.size());
  return true;
}

// Empty text means the default.
std::optional<std::string> given_text(const Setting& setting) {
  auto text = setting.text();
  return text && !trim(*text).empty() ? text : std::nullopt;
}

// The rules of the tables depend on it, so it is read before the rest.
Kind kind_in(YamlNode& document) {
  YamlNode* source = document.find("source");
  const YamlNode* kind = source == nullptr ? nullptr : source->find("kind");
  return kind != nullptr && same_name(trim(kind->text), "sqlite") ? Kind::Sqlite : Kind::Apiary;
}

void read_kind(const Setting& setting, Options& tuning) {
  const std::optional<std::string> text = given_text(setting);
  if (!text) return;
  const std::string kind = ascii::lowered(trim(*text));
  if (kind == "apiary" || kind == "sqlite") return void(tuning.emplace_back("kind", kind));
  setting.fail(fmt::format("\"{}\" is not a kind of file", *text), "Write apiary or sqlite.");
}

void read_source(const Setting& source, ConfigFile& file) {
  const auto read_wake = [&](const Setting& s) {
    const std::string text = given_text(s).value_or("unix://");
    std::string_view path = text;
    if (!remove_scheme(path, "unix://")) {
      s.fail("does not start with unix://", "Write unix:///path/of/apiary.sock.");
    }
    file.wake = {std::string(path), s.place()};
  };
  source.fields(
      {{"dsn", [&](const Setting& s) { file.source_dsn = read_name(s).value_or(Named{}); }},
       {"files", [&](const Setting& s) { file.source_files = read_name(s).value_or(Named{}); }},
       {"instance", [&](const Setting& s) { file.instance = s.text().value_or(""); }},
       {"kind", [&](const Setting& s) { read_kind(s, file.tuning); }},
       {"wake", read_wake}});
}

void read_target(const Setting& target, ConfigFile& file, std::string& schema) {
  const auto read_schema = [&](const Setting& s) {
    schema = given_text(s).value_or(schema);
    if (!schema.empty()) s.require_identifier(schema, schema_problem(schema));
  };
  target.fields(
      {{"dsn", [&](const Setting& s) { file.target_dsn = read_name(s).value_or(Named{}); }},
       {"schema", read_schema},
       {"distribute", [&](const Setting& s) {
          if (s.flag().value_or(false)) file.tuning.emplace_back("distribute", "true");
        }}});
}

void read_duration(const Setting& setting, std::string_view name, Options& tuning) {
  const auto text = given_text(setting);
  if (!text) return;
  if (parse_duration(*text)) {
    tuning.emplace_back(name, *text);
  } else {
    setting.fail(fmt::format("\"{}\" is not a duration", *text), kDurationHint);
  }
}

void read_sync(const Setting& sync, Options& tuning) {
  const auto duration = [&](std::string_view name) {
    return Setting::Field{name,
                          [&tuning, name](const Setting& s) { read_duration(s, name, tuning); }};
  };
  const auto read_batch_size = [&](const Setting& s) {
    const auto typed = YamlNode{.form = Form::Scalar, .text = s.node().text, .bare = true}.typed();
    const auto* rows = std::get_if<int64_t>(&typed);
    if (rows == nullptr || *rows < 0) {
      s.fail("is not a number of rows", "Write a whole number, or 0 to leave it to pgsink.");
    } else if (*rows > 0) {
      tuning.emplace_back("batch_size", std::to_string(*rows));
    }
  };
  sync.fields({duration("interval"), duration("overlap"), {"batch_size", read_batch_size}});
}

void require_source_key(ConfigFile& file, std::string_view key, std::string_view value,
                        std::string hint) {
  if (!trim(value).empty()) return;
  const YamlNode* source = file.document.find("source");
  const Place place{source == nullptr ? 1 : source->line, fmt::format("source.{}", key)};
  file.config.fail(place, "is required", std::move(hint));
}

// The source may have tables of any name, but one so like Apiary's is a typo unless it has a class.
void check_table_names(Config& config) {
  std::vector<std::string_view> known;
  for (const CatalogEntry& entry : apiary_catalog()) known.emplace_back(entry.table);
  for (const TableConfig& table : config.tables) {
    if (table.table_class || find_apiary_table(table.name) != nullptr) continue;
    if (!nearest(table.name, known)) continue;
    config.fail(table.place, "Apiary has no such table",
                suggest(table.name, known) + " If not, give the table a class.");
  }
}

}  // namespace

ConfigFile read_config_file(std::string_view yaml) {
  ConfigFile file{read_yaml(yaml)};
  file.target_dsn.place = {1, "target.dsn"};
  const Kind kind = kind_in(file.document);
  std::string schema = kind == Kind::Apiary ? "apiary" : "";
  read_document(file.document, kind,
                {{"source", [&](const Setting& s) { read_source(s, file); }},
                 {"target", [&](const Setting& s) { read_target(s, file, schema); }},
                 {"sync", [&](const Setting& s) { read_sync(s, file.tuning); }}},
                file.config);
  if (!schema.empty()) file.tuning.emplace_back("schema", schema);
  if (file.source_files.name.empty()) {
    require_source_key(file, "dsn", file.source_dsn.name, "Write sqlite:///path/of/apiary.db.");
  } else if (!file.source_dsn.name.empty()) {
    file.config.fail(file.source_files.place, "cannot go with source.dsn", "Keep one of the two.");
  }
  require_source_key(file, "instance", file.instance, "Name this Apiary, after its host perhaps.");
  if (kind == Kind::Apiary) check_table_names(file.config);
  if (YamlNode* target = file.document.find("target")) {
    std::erase_if(target->children, [](const YamlNode& child) {
      return !child.has_key("schema") && !child.has_key("distribute");
    });
  }
  return file;
}

std::string source_path(std::string_view dsn) {
  const std::string expanded = expand_dsn(dsn);
  std::string_view path = trim(expanded);
  if (!remove_scheme(path, "sqlite://")) remove_scheme(path, "sqlite:");
  if (path.empty() || path.find("://") != std::string_view::npos) {
    throw Error(sqlstate::kInvalidParameter, "does not name a SQLite file",
                "Write sqlite:///path/of/apiary.db.");
  }
  return std::string(path);
}

}  // namespace pgsink
