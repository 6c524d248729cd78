#include "source/sqlite/replacement.h"

#include <fmt/core.h>

#include "base/quote.h"

namespace pgsink {

std::vector<TableDescent> trace_descents(Snapshot& snapshot, const Server& server,
                                         const TablePlans& tables, const TableStates& states) {
  std::vector<TableDescent> descents;
  for (const TablePlan* planned : tables) {
    const TablePlan& table = *planned;
    const bool is_archive =
        server.settings.kind == Kind::Apiary ||
        (table.table_class == TableClass::AppendOnly && table.deletes == Deletes::Keep);
    if (!table.source.autoincrement || !is_archive) continue;
    TableDescent& traced =
        descents.emplace_back(TableDescent{&table, read_lineage(snapshot, table)});
    const auto state = states.find(table.name);
    if (state == states.end() || !state->second.sequence) continue;

    const Lineage then{*state->second.sequence, state->second.anchors};
    traced.descent = trace_descent(snapshot, table, then, traced.lineage);
    if (traced.descent != Descent::Replaced) continue;
    traced.evidence =
        traced.lineage.sequence < then.sequence
            ? fmt::format("The ids of {} have fallen from {} to {}.", table.name, then.sequence,
                          traced.lineage.sequence)
            : fmt::format("Ids of {} that were copied now belong to other rows.", table.name);
  }
  return descents;
}

NeedsReload replaced_error(const Server& server, const std::string& evidence) {
  const Settings& settings = server.settings;
  const std::string name = quote_literal(server.name());
  const std::string archive = settings.instance + "-until-" + format_date(current_instant());
  const auto reload = [&](const std::string& flag, const std::string& argument) {
    const bool is_one_of_many = !settings.databases.empty();
    return server.to_run(
        "reload " + flag + (is_one_of_many ? " --instance " + quote_shell(settings.instance) : ""),
        fmt::format("SELECT pgsink_reload({}, {}{})", name, argument,
                    is_one_of_many ? ", instance => " + quote_literal(settings.instance) : ""));
  };
  const std::string keep =
      settings.has_instance_column
          ? fmt::format("To keep the rows copied so far under another instance name, run {}. ",
                        reload("--archive-as " + quote_shell(archive),
                               "archive_as => " + quote_literal(archive)))
          : "";
  return {sqlstate::kNotInPrerequisiteState,
          fmt::format("the source of server \"{}\" was replaced or rolled back, and copying it "
                      "would overwrite history until pgsink_reload accepts it",
                      server.name()),
          fmt::format("{}To let the new rows overwrite them, run {}.", keep,
                      reload("--overwrite", "overwrite => true")),
          evidence};
}

}  // namespace pgsink
