#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/finding.h"
#include "plan/catalog.h"
#include "plan/settings.h"
#include "plan/source_schema.h"
#include "values/time.h"
#include "values/type.h"

// What to replicate and how: settings, config and catalog, resolved against the live source.
// Every source name in a plan exists, and is spelled as the source spells it.
namespace pgsink {

struct Filter {
  enum class Op { Eq, Ne, Lt, Lte, Gt, Gte, In, NotIn, Like, IsNull, NotNull };
  using Value = std::variant<int64_t, double, std::string>;

  std::string column;  // of the source; it need not be replicated
  Op op = Op::Eq;
  std::vector<Value> values;
  bool compares_instants = false;  // the values are Instants, and the column is read as one
  bool null_passes = false;        // ne, not_in, is_null, since and until
  TimeFormat time_format;          // of the column, where it compares instants
};

// A piece of an extra field's value. ${table}, ${source.instance} and ${env:…} are Text by now.
struct TemplatePart {
  enum class Form { Text, Now, Row };

  Form form = Form::Text;
  std::string text;   // Text
  size_t column = 0;  // Row: index into TablePlan::columns, always an earlier one
};

struct ColumnPlan {
  enum class Origin { Instance, Source, Rowid, Extra, DeletedAt };

  std::string name;  // in the target
  std::string type;  // type_name() of the mapped type, or the user's text from `types`, unchecked
  Origin origin = Origin::Source;
  std::string source_name;          // Source; for Rowid, SourceTable::rowid_name
  std::vector<TemplatePart> parts;  // Extra
  bool text_will_do = false;  // jsonb, but the Go pgsink made it text, and such a column is kept

  TimeFormat time_format;
  bool type_is_given = false;    // The config or the catalog names it, so no value can change it.
  std::vector<Type> may_become;  // A value that needs one of these makes the pass start again.
  bool is_retyped = false;       // The target's column has another type, which a migration changes.
};

// One thing that was decided about a column, or with an empty `column` about its table.
struct ColumnChoice {
  std::string column;
  std::string subject;
  std::string value;  // Empty to withdraw it.
};

struct TablePlan {
  SourceTable source;
  std::string name;  // in the target
  TableClass table_class = TableClass::Snapshot;
  Deletes deletes = Deletes::Mirror;

  // Instance, then pgsink_rowid, source columns, extra fields and <prefix>_deleted_at.
  std::vector<ColumnPlan> columns;
  // Indexes into `columns`, in key order, without the instance column.
  std::vector<size_t> key;
  std::vector<Filter> filters;
  std::vector<std::string> excluded;  // what the source's other columns would be called

  bool copies_indexes = true;
  std::string time_column;  // in the target; empty unless the table has one that is replicated
  std::optional<std::chrono::microseconds> retain;

  // Source names; empty where the table has none.
  std::string cursor;
  bool cursor_is_time = false;
  std::string state;  // only in an open_row table; replicated
  std::vector<std::string> terminal_states;
  std::optional<ParentLink> parent;

  // For telling a replaced Apiary file from an edited one; only on AUTOINCREMENT tables, and
  // replicated or not. Apiary never changes `identity`, and nobody has a reason to: when and for
  // what the row was made. It never changes `content` either, but a person may scrub it.
  std::vector<std::string> identity;
  std::vector<std::string> content;

  bool key_is_given = false;              // The config names it.
  bool may_need_rowid = false;            // A NULL in the key makes the pass start again.
  bool is_rekeyed = false;                // A migration has yet to key the target table by rowid.
  std::vector<ColumnChoice> new_choices;  // The target has yet to store these.

  int conversion_version = 1;  // of the rules for its kind of source
};

// Also for the filters and extra fields that read the column.
void set_time_format(TablePlan& table, size_t column, TimeFormat format);

// Puts pgsink_rowid in the place of the declared key, whose columns stay as ordinary ones.
void key_by_rowid(TablePlan& table);

// Changes whenever the same source value would convert to another value of the same type.
std::string conversion_rules(const TablePlan& table);

struct Plan {
  std::vector<TablePlan> tables;    // enabled and present, in name order
  std::vector<std::string> absent;  // in the catalog, but not in this version of Apiary
  Findings findings;                // from catalog and config; a plan with an error must not run
  Findings omissions;  // the findings that tell of a table or column that cannot be read

  // Throws one Error that lists every finding of severity Error.
  void require_usable() const;
};

// Mistakes in the config and drift from the catalog become findings. Reads the process's
// environment for ${env:…}.
Plan make_plan(const Settings& settings, const SourceSchema& schema);

// The columns, names and types that IMPORT FOREIGN SCHEMA gives a table or view: those of its
// replica, with Origin::Source only, whether or not the table is enabled.
struct ImportPlan {
  std::string name;
  std::string source_name;
  std::vector<ColumnPlan> columns;
  bool columns_are_listed = false;  // by include_columns
};

struct ImportPlans {
  std::vector<ImportPlan> tables;  // each readable table and view
  Findings findings;               // with an error, a column that was meant to stay out is in
};

// Throws where the config does not parse.
ImportPlans make_import_plans(const Settings& settings, const SourceSchema& schema);

}  // namespace pgsink
