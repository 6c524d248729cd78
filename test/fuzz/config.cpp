#include "plan/config.h"

#include <cstdlib>

#include "plan/configure.h"
#include "values/text.h"

using namespace pgsink;

namespace {

SourceSchema small_schema() {
  const std::vector<SourceColumn> columns = {{"id", "INTEGER"},          {"status", "TEXT"},
                                             {"ok", "BOOLEAN"},          {"cost_usd", "REAL"},
                                             {"created_at", "DATETIME"}, {"xmin", ""}};
  return {{{.name = "notes", .columns = columns, .rowid_name = "rowid"},
           {.name = "task_executions", .columns = columns, .primary_key = {"id"}}}};
}

void require(bool holds) {
  if (!holds) std::abort();
}

void check_plan(std::string_view config) {
  const Plan plan = make_plan({.schema = "s", .config = std::string(config)}, small_schema());
  plan.require_usable();
  for (const TablePlan& table : plan.tables) {
    require(!table.key.empty());
    for (const size_t position : table.key) require(position < table.columns.size());
    for (const ColumnPlan& column : table.columns) require(column.name.size() <= 63);
  }
}

// What pgsink_configure stores must read back as itself.
void check_copy(std::string_view text) {
  const std::string copy = write_yaml(read_yaml(text));
  const Config original = parse_config(text, Kind::Apiary);
  original.require_valid();
  require(parse_config(copy, Kind::Apiary).findings.size() == original.findings.size());
}

void check_file(std::string_view text) {
  require(is_clean_text(configure_statement("s", text, std::nullopt, true)));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const auto check : {check_plan, check_copy, check_file}) {
    try {
      check({reinterpret_cast<const char*>(data), size});
    } catch (const Error& error) {
      require(is_clean_text(error.message) && is_clean_text(error.hint));
    }
  }
  return 0;
}
