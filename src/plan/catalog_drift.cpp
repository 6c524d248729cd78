#include "plan/catalog_drift.h"

#include <fmt/format.h>

#include <algorithm>

namespace pgsink {
namespace {

class DriftCheck {
 public:
  DriftCheck(const CatalogEntry& entry, const SourceTable& table) : entry_(entry), table_(table) {}

  Findings run(const SourceSchema& schema) {
    for (const auto& column : entry_.key) require(column, "key");
    require(entry_.cursor, "cursor");
    if (entry_.table_class == TableClass::OpenRow) {
      require(entry_.state, "state");
    } else {
      expect(entry_.state, "state column");
    }
    if (entry_.parent) check_parent(*entry_.parent, schema);
    check_primary_key();
    if (entry_.time_column != entry_.cursor) expect(entry_.time_column, "time column");
    for (const auto& column : entry_.json) expect(column, "JSON column");
    for (const auto& column : entry_.json_once_text) expect(column, "JSON column");
    for (const auto& column : entry_.expected) expect(column, "column");
    return std::move(findings_);
  }

 private:
  bool lacks(const std::string& column) const {
    return !column.empty() && table_.find(column) == nullptr;
  }

  void fail(std::string message, std::string_view setting) {
    findings_.push_back(
        {Severity::Error, table_.name, std::move(message),
         fmt::format("Set tables.{}.{} in the config, or turn the table off with enabled: false.",
                     table_.name, setting)});
  }

  void require(const std::string& column, std::string_view role) {
    if (lacks(column)) fail(fmt::format("{} column \"{}\" is missing", role, column), role);
  }

  void expect(const std::string& column, std::string_view role) {
    if (!lacks(column)) return;
    findings_.push_back({Severity::Warning, table_.name,
                         fmt::format("{} \"{}\" is not in this database", role, column),
                         "Older releases of Apiary lack some columns. The rest is replicated."});
  }

  void check_parent(const ParentLink& link, const SourceSchema& schema) {
    require(link.column, "parent");
    const SourceTable* parent = schema.find(link.parent_table);
    if (parent == nullptr) {
      fail(fmt::format("parent table \"{}\" is missing", link.parent_table), "parent");
    } else if (parent->find(link.parent_column) == nullptr) {
      fail(fmt::format(R"(column "{}" of parent table "{}" is missing)", link.parent_column,
                       link.parent_table),
           "parent");
    }
  }

  void check_primary_key() {
    const auto& live = table_.primary_key;
    if (live.empty() || std::ranges::is_permutation(live, entry_.key, same_name)) return;
    findings_.push_back(
        {Severity::Warning, table_.name,
         fmt::format("the primary key is ({}), but rows are keyed by ({})", fmt::join(live, ", "),
                     fmt::join(entry_.key, ", ")),
         fmt::format("If that is not unique, set tables.{}.key in the config.", table_.name)});
  }

  const CatalogEntry& entry_;
  const SourceTable& table_;
  Findings findings_;
};

}  // namespace

Findings find_drift(const CatalogEntry& entry, const SourceTable& table,
                    const SourceSchema& schema) {
  return DriftCheck(entry, table).run(schema);
}

Findings find_absent_tables(const SourceSchema& schema) {
  const auto is_present = [&](const CatalogEntry& entry) {
    return schema.find(entry.table) != nullptr;
  };
  if (std::ranges::none_of(apiary_catalog(), is_present)) {
    return {{Severity::Warning, "", "the file holds none of Apiary's tables",
             "Check the path. For another application's file, set the option kind 'sqlite'."}};
  }
  Findings findings;
  for (const CatalogEntry& entry : apiary_catalog()) {
    if (is_present(entry) || entry.releases == CatalogEntry::Releases::Older) continue;
    findings.push_back({Severity::Warning, entry.table, "table is not in this database; skipped",
                        entry.releases == CatalogEntry::Releases::Newer
                            ? "Older releases of Apiary lack it. It is replicated once it appears."
                            : "Check that the file is Apiary's own and whole."});
  }
  return findings;
}

}  // namespace pgsink
