#include "source/sqlite/table_fitter.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quote.h"
#include "plan/names.h"
#include "plan/plan_lookup.h"
#include "sink/layout.h"
#include "sink/widening.h"

namespace pgsink {
namespace {

using Basis = TimeFormat::Basis;
using Origin = ColumnPlan::Origin;

// A value that the sample misses costs a second attempt at the pass, and nothing else.
constexpr int64_t kSampledRows = 512;

constexpr std::string_view kMadeByOldRelease = "an upgrade from release 1.0 changes no type";

// In the order of Basis.
constexpr std::string_view kBases[] = {"default",  "stated",   "inferred",
                                       "doubtful", "presumed", "undecided"};

std::string spelling(TimeFormat format) {
  return fmt::format("{} {}", unit_name(format.unit), kBases[static_cast<size_t>(format.basis)]);
}

// The types that pgsink gives a column by itself.
std::optional<Type> own_type(std::string_view name) {
  for (const Type type : {Type::Bool, Type::Int8, Type::Float8, Type::Numeric, Type::Text,
                          Type::Bytea, Type::Date, Type::TimestampTz, Type::Uuid, Type::Jsonb}) {
    if (type_name(type) == name) return type;
  }
  return std::nullopt;
}

// `present` is the target's column, or null if it has none yet.
bool holds_times(Type planned, const Relation::Column* present) {
  return is_time(planned) || (present != nullptr && is_time(base_type(present->type)));
}

// Empty for a domain, a length or a precision.
std::string plain_name(const ColumnType& type) {
  const bool is_plain = type.oid() == type_oid(base_type(type)) && type.description().typmod < 0;
  return is_plain ? std::string(type_name(base_type(type))) : "";
}

}  // namespace

TableFitter::TableFitter(const Fitting& fitting, TablePlan& table, bool reads_all)
    : fitting_(fitting),
      table_(table),
      reads_all_(reads_all),
      relation_(fitting.target.find(table.name)) {}

Findings TableFitter::fit() {
  note_maker();
  read_values();
  for (size_t index = 0; index < table_.columns.size(); ++index) {
    if (table_.columns[index].origin == Origin::Source) fit_column(index);
  }
  fit_key();
  return std::move(findings_);
}

// What was stored for a table or column that has since been dropped no longer counts.
std::string TableFitter::chosen(const std::string& column, const char* subject) const {
  for (const ColumnChoice& made : table_.new_choices) {
    if (made.column == column && made.subject == subject) return made.value;
  }
  if (!relation_ || (!column.empty() && relation_->column(column) == nullptr)) return "";
  return fitting_.choices.find(table_.name, column, subject);
}

void TableFitter::choose(const std::string& column, const char* subject, const std::string& value) {
  std::erase_if(table_.new_choices, [&](const ColumnChoice& made) {
    return made.column == column && made.subject == subject;
  });
  if (fitting_.choices.find(table_.name, column, subject) != value ||
      chosen(column, subject) != value) {
    table_.new_choices.push_back({column, subject, value});
  }
}

// Release 1.0 stored no choices, so a table that has had a pass without them is one of its own.
void TableFitter::note_maker() {
  if (!chosen("", choice::kMadeBy).empty()) return;
  const Target& target = fitting_.target;
  const bool is_old =
      relation_ && target.tables &&
      target.query(target.tables, "SELECT FROM {table} WHERE table_name = $1 LIMIT 1")
          .text(table_.name)
          .finds_row();
  choose("", choice::kMadeBy, !relation_ || is_old ? "pgsink" : "user");
  for (const ColumnPlan& column : table_.columns) {
    const Relation::Column* found = is_old ? present(column) : nullptr;
    if (found != nullptr && column.origin == Origin::Source && !column.type_is_given) {
      adopt(column, *found);
    }
  }
}

// An upgrade changes no type, so only a value that comes later may widen the column.
void TableFitter::adopt(const ColumnPlan& column, const Relation::Column& present) {
  if (!own_type(plain_name(present.type))) return;
  choose(column.name, choice::kType, plain_name(present.type));
  const Target& target = fitting_.target;
  if (!column.may_become.empty() && target.quarantine &&
      target
          .query(target.quarantine,
                 "SELECT FROM {table} WHERE table_name = $1 AND NOT repaired"
                 " AND starts_with(error_message, $2) LIMIT 1")
          .text(table_.name)
          .text(fmt::format("column {}: ", column.name))
          .finds_row()) {
    choose(column.name, choice::kKeepsType, "yes");
  }
}

const Relation::Column* TableFitter::present(const ColumnPlan& column) const {
  return relation_ ? relation_->column(column.name) : nullptr;
}

// A column that its owner has given another type is theirs from then on.
bool TableFitter::is_ours(const ColumnPlan& column) const {
  const Relation::Column* found = present(column);
  if (found == nullptr) return !column.type_is_given;
  const std::string type = chosen(column.name, choice::kType);
  return !type.empty() && type == plain_name(found->type);
}

// The type before any value is looked at.
Type TableFitter::type_so_far(const ColumnPlan& column) const {
  const Type declared = base_type(planned_type(column));
  const Relation::Column* found = present(column);
  if (found == nullptr || column.type_is_given) return declared;
  const Type type = base_type(found->type);
  if (!is_ours(column)) return std::ranges::count(column.may_become, type) > 0 ? type : declared;
  return type_for_both(own_type(chosen(column.name, choice::kWanted)).value_or(type), declared);
}

std::optional<TimeFormat> TableFitter::stored_format(const ColumnPlan& column) const {
  const std::string stored = chosen(column.name, choice::kTimeFormat);
  const size_t blank = stored.find(' ');
  const auto unit = time_unit_named(stored.substr(0, blank));
  const auto* basis = std::ranges::find(kBases, stored.substr(blank + 1));
  if (!unit || basis == std::end(kBases)) return std::nullopt;
  return TimeFormat{*unit, static_cast<Basis>(basis - std::begin(kBases))};
}

bool TableFitter::needs_values(const ColumnPlan& column) const {
  const Type type = type_so_far(column);
  const Relation::Column* found = present(column);
  if (holds_times(type, found) && column.time_format.basis != Basis::Stated) {
    if (reads_all_ || !stored_format(column)) return true;
  }
  return (reads_all_ || found == nullptr) && !column.type_is_given && is_ours(column) &&
         !wider_types(type, false, false).empty();
}

void TableFitter::read_values() {
  std::map<std::string, Type> columns;
  for (size_t index = 0; index < table_.columns.size(); ++index) {
    const ColumnPlan& column = table_.columns[index];
    if (column.origin != Origin::Source) continue;
    if (needs_values(column)) {
      columns[column.source_name] = type_so_far(column);
      undecided_.insert(column.name);
    } else if (is_key(table_, index) && may_use_rowid() && (reads_all_ || !relation_)) {
      columns[column.source_name] = Type::Text;
    }
  }
  const auto read = [&](int64_t rows) {
    values_.emplace(fitting_.snapshot, fitting_.schema, table_.source, columns, rows);
  };
  read(reads_all_ ? TableValues::kAllRows : kSampledRows);
  // The format will never change, and the other rows may well settle the doubt.
  if (!values_->is_complete() && values_->has_doubtful_times()) read(TableValues::kAllRows);
}

// Of the types that the config gives, only the one that time_formats implies changes a column.
bool TableFitter::may_change(const ColumnPlan& column) const {
  if (!is_ours(column) || !column.type_is_given) return is_ours(column);
  return column.time_format.basis == Basis::Stated && column.type == type_name(Type::TimestampTz) &&
         type_for_both(base_type(present(column)->type), Type::TimestampTz) == Type::TimestampTz;
}

void TableFitter::fit_column(size_t index) {
  ColumnPlan& column = table_.columns[index];
  const Relation::Column* found = present(column);
  const TimeFormat format = time_format(column);
  Type wanted = type_so_far(column);
  if (may_change(column)) {
    if (!column.type_is_given) wanted = fitting_type(column, format);
    const bool differs = found != nullptr && base_type(found->type) != wanted;
    const Type type = differs ? widen(column, wanted, format) : wanted;
    column.type = type_name(type);
    choose(column.name, choice::kType, column.type);
    choose(column.name, choice::kWanted, type == wanted ? "" : std::string(type_name(wanted)));
    const bool is_final = type != wanted || column.type_is_given || fitting_.is_dry_run;
    column.may_become = is_final ? std::vector<Type>() : open_types(column, type);
  } else {
    if (found == nullptr) choose(column.name, choice::kType, "");
    if (wanted != base_type(planned_type(column))) column.type = found->type.name();
    column.may_become.clear();
  }
  if (holds_times(wanted, found) && format.basis > Basis::Stated) settle_time_format(index, format);
}

TimeFormat TableFitter::time_format(const ColumnPlan& column) const {
  if (column.time_format.basis == Basis::Stated) return column.time_format;
  const TimeFormat stored = stored_format(column).value_or(TimeFormat());
  const bool is_final = stored.basis != Basis::Default && !stored.is_open();
  if (is_final || !undecided_.contains(column.name)) return stored;
  const bool is_presumed = stored.basis == Basis::Presumed;
  return values_->time_format(column.source_name,
                              is_presumed ? std::optional(stored.unit) : std::nullopt);
}

std::vector<Type> TableFitter::open_types(const ColumnPlan& column, Type type) const {
  return wider_types(type, is_vague(table_.source.find(column.source_name)->declared_type),
                     !chosen(column.name, choice::kHasWords).empty());
}

Type TableFitter::fitting_type(const ColumnPlan& column, TimeFormat format) {
  if (!undecided_.contains(column.name)) return type_so_far(column);
  const ColumnValues& values = values_->of(column.source_name);
  const Type type = values.fitting_type(open_types(column, values.type()), format);
  const bool has_words = values.has_words() || !chosen(column.name, choice::kHasWords).empty();
  choose(column.name, choice::kHasWords, has_words ? "yes" : "");
  return type;
}

// Returns the type that the column has during the pass.
Type TableFitter::widen(ColumnPlan& column, Type wanted, TimeFormat format) {
  const Relation::Column& found = *present(column);
  const bool is_declared_anew =
      type_for_both(base_type(found.type), base_type(planned_type(column))) !=
      base_type(found.type);
  std::string obstacle = obstacle_to_widening(*relation_, found, wanted);
  if (obstacle.empty() && !is_declared_anew && !chosen(column.name, choice::kKeepsType).empty()) {
    obstacle = kMadeByOldRelease;
  }
  column.is_retyped = obstacle.empty() && fitting_.may_alter;
  if (column.is_retyped) return wanted;
  report_pending(fmt::format("column {} is {}, and its values need {}", column.name,
                             found.type.name(), type_name(wanted)),
                 obstacle, widening_sql(*relation_, found, wanted, format));
  return base_type(found.type);
}

void TableFitter::settle_time_format(size_t index, TimeFormat format) {
  const ColumnPlan& column = table_.columns[index];
  set_time_format(table_, index, format);
  choose(column.name, choice::kTimeFormat, spelling(format));
  if (format.basis == Basis::Doubtful) {
    findings_.push_back(
        doubtful_time_format(table_.name, column.name, format.unit, "time_formats in the config"));
  } else if (!format.is_open()) {
    report(
        Severity::Info,
        fmt::format("column {}: its numbers are read as {}", column.name, unit_name(format.unit)),
        "If that is wrong, state the unit under time_formats in the config.");
  }
}

// An archive cannot be keyed by rowids, since SQLite uses them again and VACUUM renumbers them.
bool TableFitter::may_use_rowid() const {
  return !table_.source.rowid_name.empty() && !table_.source.key_is_rowid && !table_.key_is_given &&
         !column_index(table_, Origin::Rowid) && table_.deletes == Deletes::Mirror;
}

void TableFitter::fit_key() {
  const bool has_rowid_key =
      relation_ && std::ranges::count(relation_->primary_key, kRowidColumn) > 0;
  const bool is_our_table = chosen("", choice::kMadeBy) == "pgsink";
  if (table_.key_is_given && column_index(table_, Origin::Rowid) && relation_ && !has_rowid_key) {
    table_.is_rekeyed = is_our_table && obstacle_to_rekeying(*relation_).empty();
  }
  if (!may_use_rowid()) return;
  const bool has_null =
      !chosen("", choice::kWanted).empty() || std::ranges::any_of(table_.key, [&](size_t index) {
        const std::string& name = table_.columns[index].source_name;
        return values_->has(name) && values_->of(name).has_null();
      });
  table_.may_need_rowid = !has_null && !has_rowid_key && is_our_table && !fitting_.is_dry_run;
  if (!has_rowid_key && !(has_null && is_our_table)) return choose("", choice::kWanted, "");
  if (relation_ && !has_rowid_key) {
    const std::string obstacle = obstacle_to_rekeying(*relation_);
    table_.is_rekeyed = obstacle.empty() && fitting_.may_alter;
    if (!table_.is_rekeyed) {
      choose("", choice::kWanted, "rowid");
      return report_pending("its key holds NULLs, so it needs to be keyed by rowid", obstacle, "");
    }
  }
  choose("", choice::kWanted, "");
  key_by_rowid(table_);
  report(Severity::Info,
         fmt::format("is keyed by {}, since its own key has held a NULL", kRowidColumn));
}

void TableFitter::report(Severity severity, std::string message, std::string hint) {
  findings_.push_back({severity, table_.name, std::move(message), std::move(hint)});
}

void TableFitter::report_pending(const std::string& what, const std::string& obstacle,
                                 const std::string& sql) {
  const std::string refusal = "Rows that do not fit are held in the quarantine.";
  if (obstacle.empty()) {
    return report(Severity::Warning, what,
                  fmt::format("{} Run SELECT * FROM pgsink_migrate({}).", refusal,
                              quote_literal(fitting_.target.server().name())));
  }
  report(Severity::Warning, fmt::format("{}, but {}", what, obstacle),
         fmt::format("{} {}", refusal,
                     obstacle == kMadeByOldRelease
                         ? "To change it, run " + sql
                         : "Once nothing is in the way, the next pass makes the change."));
}

}  // namespace pgsink
