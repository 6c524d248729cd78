#include "source/postgres/capture.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "plan/exclusions.h"
#include "plan/names.h"
#include "plan/plan_lookup.h"
#include "plan/spelling.h"
#include "source/postgres/history.h"
#include "source/postgres/requirements.h"
#include "source/postgres/stored_definition.h"
#include "source/postgres/table_planning.h"

namespace pgsink::postgres {
namespace {

std::string schema_of(const TableConfig& entry) {
  return entry.name.substr(0, entry.name.size() - 2);
}

void check_overlaps(Capture& capture) {
  for (const CapturedTable& table : capture.tables) {
    for (const CapturedTable& other : capture.tables) {
      if (&other > &table && other.plan.name == table.plan.name) {
        capture.findings.push_back({Severity::Error, table.plan.name,
                                    fmt::format("{} and {} would land in the same table",
                                                table.source.name, other.source.name),
                                    "Give one of them a \"target\" in the config."});
      } else if (&other > &table && other.source.oid == table.source.oid) {
        capture.findings.push_back({Severity::Error, table.plan.name,
                                    fmt::format("{} is listed twice", table.source.name),
                                    "Join the two entries."});
      } else if (std::ranges::count(table.source.descendants, other.source.oid) > 0) {
        capture.findings.push_back(
            {Severity::Error, other.plan.name,
             fmt::format("{} is a partition of {}", other.source.name, table.source.name),
             "List only one of them."});
      }
    }
  }
}

class CapturePlanner {
 public:
  CapturePlanner(Connection& source, const Settings& settings, const CaptureMemory& memory)
      : source_(source),
        settings_(settings),
        memory_(memory),
        config_(parse_config(settings.config, settings.kind)) {
    for (const auto& [name, state] : memory.states) {
      if (auto definition = parse_definition(state.anchors)) stored_[name] = std::move(*definition);
    }
  }

  Capture run(const std::string& publication) {
    config_.require_valid();
    capture_.findings = config_.findings;
    check_schema_name(settings_, capture_.findings);
    read_catalogs(publication);
    for (const TableConfig& entry : config_.tables) {
      if (config_.is_enabled(&entry) && !is_whole_schema(entry)) add_listed(entry);
    }
    add_whole_schemas();
    std::ranges::sort(capture_.tables, {}, [](const auto& table) { return table.plan.name; });
    for (const auto& [name, definition] : stored_) add_if_departed(name, definition);
    check_shared_exclusions();
    check_overlaps(capture_);
    for (const CapturedTable& table : capture_.tables) check_children(table);
    return std::move(capture_);
  }

 private:
  void fail(std::string message, std::string hint) {
    capture_.findings.push_back({Severity::Error, "", std::move(message), std::move(hint)});
  }

  void warn(std::string table, std::string message, std::string hint, bool in_passes = true) {
    capture_.findings.push_back(
        {Severity::Warning, std::move(table), std::move(message), std::move(hint)});
    if (in_passes) capture_.warnings.push_back(capture_.findings.back());
  }

  void read_catalogs(const std::string& publication) {
    std::vector<std::string> names;
    std::vector<std::string> schemas;
    bool lists_any = false;
    for (const TableConfig& entry : config_.tables) {
      if (!config_.is_enabled(&entry)) continue;
      lists_any = true;
      if (!is_whole_schema(entry)) {
        names.push_back(entry.name);
      } else if (std::optional<std::string> schema = resolve_schema(entry)) {
        whole_schemas_[*schema] = &entry;
        schemas.push_back(std::move(*schema));
      }
    }
    if (!lists_any) {
      fail("the config lists no table to capture",
           "Set the option config, for example to 'tables: {orders: {}, billing.invoices: {}}'.");
    }
    relations_ = reflect(source_, names, publication, schemas);
    // This LSN is read after the catalogs, so that all the DDL which they show lies before it.
    seen_by_ = parse_lsn(
        source_
            .query_one(
                "SELECT CASE WHEN NOT pg_is_in_recovery() THEN pg_current_wal_insert_lsn() END")
            .text(0));
  }

  std::optional<std::string> resolve_schema(const TableConfig& entry) {
    if (!entry.target.empty()) {
      fail(entry.place.say("a whole schema cannot have a target"),
           "Give the table that needs another name an entry of its own.");
    }
    std::optional<std::string> schema = find_schema(source_, schema_of(entry));
    const auto was_there = [&](const auto& stored) { return entry_of(stored.second) == &entry; };
    if (!schema && std::ranges::none_of(stored_, was_there)) {
      fail(entry.place.say(fmt::format("the source has no schema \"{}\"", schema_of(entry))),
           "pgsink_doctor lists the tables that could be captured.");
    }
    return schema;
  }

  // Finds the config's entry by name, so it also works for a table that has been dropped.
  const TableConfig* entry_of(const SourceRelation& table) const {
    const TableConfig* listed = config_.find(table.name);
    return listed != nullptr ? listed : config_.find(table.schema() + ".*");
  }

  void add_listed(const TableConfig& entry) {
    const auto was_it = [&](const auto& stored) {
      return same_name(stored.second.name, entry.name);
    };
    if (const SourceRelation* relation = find_by_name(relations_, entry.name)) {
      if (!check_table(source_, *relation, capture_.findings) && !relation->membership.empty()) {
        capture_.without_identity.push_back(*relation);
      }
      capture_.tables.push_back(plan_with_history(entry, *relation, capture_.findings));
    } else if (const auto stored = std::ranges::find_if(stored_, was_it); stored != stored_.end()) {
      warn(stored->first, gone(stored->second),
           "A table that gets this name will be compared with the copy. If none will, take it out "
           "of the config.");
    } else {
      fail(entry.place.say(fmt::format("the source has no table \"{}\"", entry.name)),
           "pgsink_doctor lists the tables that could be captured.");
    }
  }

  static std::string gone(const SourceRelation& table) {
    return fmt::format("table {} was dropped or renamed on the source; its copy stays as it is",
                       table.name);
  }

  void add_whole_schemas() {
    std::set<uint32_t> covered;
    for (const TableConfig& entry : config_.tables) {
      if (const auto* listed = find_by_name(relations_, entry.name)) covered.insert(listed->oid);
    }
    for (const SourceRelation& table : relations_) {
      covered.insert(table.descendants.begin(), table.descendants.end());
    }
    // If two tables map to the same target table, the one that is already copied there keeps it.
    for (const bool has_copy : {true, false}) {
      for (const SourceRelation& table : relations_) {
        const auto schema = whole_schemas_.find(table.schema());
        if (schema == whole_schemas_.end() || covered.contains(table.oid)) continue;
        const auto stored = stored_.find(copy_name(settings_, *schema->second, table));
        if ((stored != stored_.end() && stored->second.name == table.name) == has_copy) {
          add_from_schema(*schema->second, table);
        }
      }
    }
  }

  // One table that cannot be captured must not stop the others.
  void add_from_schema(const TableConfig& entry, const SourceRelation& relation) {
    Findings findings;
    check_table(source_, relation, findings);
    check_newcomer(copy_name(settings_, entry, relation), relation, findings);
    if (findings.empty()) {
      CapturedTable table = plan_with_history(entry, relation, findings);
      if (std::ranges::count(findings, Severity::Error, &Finding::severity) == 0) {
        std::ranges::move(findings, std::back_inserter(capture_.findings));
        return capture_.tables.push_back(std::move(table));
      }
    }
    const Finding& cause = *std::ranges::find(findings, Severity::Error, &Finding::severity);
    warn(cause.table, fmt::format("table {} is left out: {}", relation.name, cause.message),
         cause.hint + " To silence this, list it with enabled: false.");
  }

  void check_newcomer(const std::string& name, const SourceRelation& table, Findings& findings) {
    const auto refuse = [&](std::string cause, std::string hint) {
      findings.push_back({Severity::Error, table.bare_name, std::move(cause), std::move(hint)});
    };
    const auto holder = stored_.find(name);
    const bool is_kept_for_another = holder != stored_.end() && holder->second.name != table.name &&
                                     entry_of(holder->second) != nullptr;
    if (is_kept_for_another || find_copy(name) != nullptr) {
      refuse(fmt::format("another table is copied to \"{}\"", name),
             "Give it an entry with a \"target\" in the config.");
    }
    // Renaming a table must not expose the columns or rows that its old entry kept out.
    for (const auto& [copy, stored] : stored_) {
      const bool was_it =
          stored.oid == table.oid || std::ranges::count(stored.history.replaced, table.oid) > 0;
      const TableConfig* own = was_it ? config_.find(stored.name) : nullptr;
      if (own == nullptr || stored.name == table.name || !holds_something_back(*own)) continue;
      refuse(fmt::format("it was {}, whose rules keep columns or rows out", stored.name),
             "Give it an entry of its own in the config.");
    }
  }

  static bool holds_something_back(const TableConfig& entry) {
    return !entry.rules.exclude_columns.empty() || !entry.include_columns.empty() ||
           !entry.rules.filters.empty() || entry.rules.enabled == false;
  }

  const CapturedTable* find_copy(const std::string& name) const {
    const auto found = std::ranges::find(
        capture_.tables, name, [](const CapturedTable& table) -> auto& { return table.plan.name; });
    return found == capture_.tables.end() ? nullptr : &*found;
  }

  CapturedTable plan_with_history(const TableConfig& entry, SourceRelation relation,
                                  Findings& findings) {
    const TableRules rules(config_, entry);
    const auto stored = stored_.find(copy_name(settings_, entry, relation));
    std::optional<SourceRelation> before;
    if (stored != stored_.end()) {
      before = usable_definition(stored->second, relation, rules);
      inherit_history(*before, relation, seen_by_);
    }
    recall_earlier_names(relation);
    CapturedTable table = plan_captured_table(settings_, rules, std::move(relation), findings);
    table.has_stored_definition = before.has_value();
    if (before && store_definition(*before) != store_definition(table.source)) {
      Findings ignored;
      table.stored = std::make_shared<CapturedTable>(
          plan_captured_table(settings_, rules, std::move(*before), ignored));
    }
    return table;
  }

  SourceRelation usable_definition(SourceRelation stored, const SourceRelation& now,
                                   const TableRules& rules) const {
    // Column numbers from a part of the history that a failover has lost may be used again.
    if (memory_.fork && stored.history.altered_by > *memory_.fork) stored.oid = 0;
    if (is_from_first_release(stored)) {
      std::vector<std::string> unmatched = rules.exclusions();
      std::erase_if(unmatched, [&](const auto& name) { return find_by_name(now.columns, name); });
      complete_definition(stored, now, seen_by_, unmatched);
    }
    return stored;
  }

  // Adds the earlier column names that the stream has shown, and those stored for a copy that the
  // table had under another name.
  void recall_earlier_names(SourceRelation& table) const {
    for (Attribute& column : table.columns) {
      const auto seen = memory_.earlier_names.find({table.oid, column.number});
      if (seen != memory_.earlier_names.end()) column.history.earlier_names.push_back(seen->second);
    }
    for (const auto& [copy, stored] : stored_) {
      if (stored.oid != table.oid || stored.name == table.name) continue;
      for (Attribute& column : table.columns) {
        const Attribute* old = stored.column(column.number);
        if (old == nullptr) continue;
        std::vector<std::string>& names = column.history.earlier_names;
        names.insert(names.end(), old->history.earlier_names.begin(),
                     old->history.earlier_names.end());
        if (old->name != column.name) names.push_back(old->name);
      }
    }
  }

  void add_if_departed(const std::string& name, SourceRelation table) {
    const TableState& state = memory_.states.at(name);
    const TableConfig* entry = entry_of(table);
    if (entry == nullptr || !config_.is_enabled(entry) || find_copy(name) != nullptr ||
        state.server != settings_.server || !state.fingerprint) {
      return;
    }
    if (table.history.gone_by == 0) {
      table.history.gone_by = seen_by_;
      if (is_whole_schema(*entry) && find_by_name(relations_, table.name) == nullptr) {
        warn(name, gone(table), "Drop the copy if you do not need it.");
      }
    }
    if (memory_.applied == 0 || table.history.gone_by <= memory_.applied ||
        is_from_first_release(table) || copy_name(settings_, *entry, table) != name) {
      return;
    }
    Findings ignored;
    capture_.departed.push_back(
        plan_captured_table(settings_, TableRules(config_, *entry), std::move(table), ignored));
  }

  // An exclusion in the defaults or for a whole schema is valid if any one table has that column.
  void check_shared_exclusions() {
    ExclusionCheck check;
    const auto allow = [&](const std::vector<Attribute>& columns) {
      check.allow(names_of(columns));
      for (const Attribute& column : columns) {
        check.allow({column.history.earlier_names.begin(), column.history.earlier_names.end()});
      }
    };
    for (const auto& [copy, stored] : stored_) {
      allow(stored.columns);
      allow(stored.history.dropped);
    }
    for (const SourceRelation& table : relations_) allow(table.columns);
    for (const CapturedTable& table : capture_.tables) check.note_copied(table.plan.columns);
    check.run(config_.defaults.exclude_columns, "", capture_.findings);
    for (const auto& [schema, entry] : whole_schemas_) {
      check.run(entry->rules.exclude_columns, "", capture_.findings);
    }
  }

  void check_children(const CapturedTable& table) {
    const auto is_captured = [&](uint32_t oid) { return find_by_oid(capture_.tables, oid); };
    if (std::ranges::all_of(table.source.children, is_captured)) return;
    warn(table.plan.name,
         fmt::format("table {} has children by inheritance that are not captured, and its copy "
                     "lacks their rows",
                     table.source.name),
         "List the children too. Each gets a table of its own.",
         !table.has_stored_definition || memory_.applied == 0);
  }

  Connection& source_;
  const Settings& settings_;
  const CaptureMemory& memory_;
  const Config config_;
  std::map<std::string, SourceRelation> stored_;  // by the name of the copy
  std::map<std::string, const TableConfig*> whole_schemas_;
  std::vector<SourceRelation> relations_;
  Lsn seen_by_ = 0;
  Capture capture_;
};

}  // namespace

bool CapturedTable::excludes(std::string_view name) const {
  return std::ranges::any_of(exclusions, [&](const auto& other) { return same_name(other, name); });
}

bool CapturedTable::excludes(const Attribute& column) const {
  if (column.history.dropped_by == 0) return !column_index(plan, column.name);
  return !column.name.empty() && (column.history.target_number == 0 || excludes(column.name));
}

const CapturedTable* find_by_oid(const std::vector<CapturedTable>& tables, uint32_t oid) {
  const auto found =
      std::ranges::find(tables, oid, [](const CapturedTable& table) { return table.source.oid; });
  return found == tables.end() ? nullptr : &*found;
}

size_t CapturedTable::cell_of(const std::string& source_column) const {
  const auto is_it = [&](const Read& read) { return read.attribute.name == source_column; };
  return static_cast<size_t>(std::ranges::find_if(reads, is_it) - reads.begin());
}

Plan Capture::plan() const {
  Plan plan{.findings = findings};
  for (const CapturedTable& table : tables) plan.tables.push_back(table.plan);
  return plan;
}

Capture plan_capture(Connection& source, const Settings& settings, const std::string& publication,
                     const CaptureMemory& memory) {
  return CapturePlanner(source, settings, memory).run(publication);
}

}  // namespace pgsink::postgres
