#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/signals.h"

namespace pgsink::cli {
namespace {

CLI::App* add_command(CLI::App& app, const char* name, const char* summary, Arguments& arguments,
                      void (*run)(const Arguments&)) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->add_flag(
      "--direct", arguments.direct,
      "Read the file here and write over the connection, even if the extension could");
  return command->callback([&arguments, run] { run(arguments); });
}

CLI::App* with_config(CLI::App* command, Arguments& arguments) {
  command->preparse_callback([&](size_t) { arguments.config = "pgsink.yaml"; });
  command->add_option("-c,--config", arguments.config, "The config (default: pgsink.yaml)")
      ->type_name("FILE");
  return command;
}

CLI::App* with_tables(CLI::App* command, Arguments& arguments) {
  with_config(command, arguments)
      ->add_option("--tables", arguments.tables, "Only these tables, separated by commas")
      ->type_name("NAMES")
      ->delimiter(',')
      ->allow_extra_args(false);
  return command;
}

void add_copying_commands(CLI::App& app, Arguments& arguments) {
  CLI::App* doctor =
      add_command(app, "doctor", "Check the source, the config and the target; change nothing",
                  arguments, run_doctor);
  doctor->add_option("-c,--config", arguments.config, "The config; without one, connect by PG*")
      ->type_name("FILE");
  doctor
      ->add_option("--db", arguments.database,
                   "Apiary's database (default: source.dsn, or .apiary/apiary.db here or in $HOME)")
      ->type_name("FILE");

  CLI::App* migrate =
      add_command(app, "migrate", "Create the tables and columns that the target lacks", arguments,
                  run_migrate);
  with_tables(migrate, arguments)
      ->add_flag("--dry-run", arguments.dry_run, "Print the DDL without applying it");

  CLI::App* backfill =
      add_command(app, "backfill", "Copy all history; safe to repeat", arguments, run_backfill);
  with_tables(backfill, arguments)->add_flag("--migrate", arguments.migrate, "Migrate first");

  CLI::App* sync =
      add_command(app, "sync", "Keep the target current until interrupted", arguments, run_sync);
  with_tables(sync, arguments)->add_flag("--once", arguments.once, "Make one pass, then exit");
  sync->add_flag("-v,--verbose", arguments.verbose, "Report empty passes too, and each table");
  sync->add_option("--metrics", arguments.metrics, "Serve /metrics, /healthz and /readyz")
      ->type_name("HOST:PORT");
  sync->add_flag("--migrate", arguments.migrate, "Migrate first, and whenever the source grows");
}

void add_upkeep_commands(CLI::App& app, Arguments& arguments) {
  const auto add = [&](const char* name, const char* summary, void (*run)(const Arguments&)) {
    return add_command(app, name, summary, arguments, run);
  };
  CLI::App* status = add("status", "Say how current the target is", run_status);
  with_config(status, arguments)->add_flag("--json", arguments.json, "Print one JSON object");
  status->add_option("--max-lag", arguments.max_lag, "Exit with 1 if the lag is larger, as in 5m")
      ->type_name("DURATION");

  with_tables(add("verify", "Compare every row with the source's", run_verify), arguments)
      ->add_flag("--repair", arguments.repair, "Correct the differences");

  CLI::App* reload = add("reload", "Accept a source that was restored or replaced", run_reload);
  CLI::Option* archive =
      with_config(reload, arguments)
          ->add_option("--archive-as", arguments.archive_as, "Keep the old rows as this instance")
          ->type_name("NAME");
  reload->add_flag("--overwrite", arguments.overwrite, "Let new rows replace old ones of their id")
      ->excludes(archive);
  reload->add_option("--instance", arguments.instance, "With source.files, reload only this file")
      ->type_name("NAME");
  reload->add_flag("--migrate", arguments.migrate, "Migrate first");

  with_config(add("cutover", "Make the replica the application's database", run_cutover), arguments)
      ->add_flag("--dry-run", arguments.dry_run, "Print the steps without taking them");

  with_config(add("reports", "Create or replace Apiary's report views", run_reports), arguments)
      ->add_option("--schema", arguments.schema, "Where (default: the target schema + _reports)")
      ->type_name("NAME");
}

void run(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Replicate Apiary's database, or any SQLite file, into PostgreSQL.", "pgsink");
  app.set_version_flag("-v,--version", "pgsink version " PGSINK_VERSION, "Print the version");
  app.require_subcommand(0, 1);
  add_copying_commands(app, arguments);
  add_upkeep_commands(app, arguments);

  // CLI11 takes the words last first.
  std::vector<std::string> words(std::reverse_iterator(argv + argc),
                                 std::reverse_iterator(argv + 1));
  if (!words.empty() && words.back() == "help") {
    words.pop_back();
    words.insert(words.begin(), "--help");
  }
  try {
    app.parse(words);
    if (app.get_subcommands().empty()) throw CLI::CallForHelp();
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(sqlstate::kInvalidParameter, error.what(), "See pgsink --help.");
  }
}

}  // namespace
}  // namespace pgsink::cli

int main(int argc, char** argv) {
  // A log that is a pipe or a file gets each line when it happens.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  pgsink::cli::handle_signals();
  try {
    pgsink::cli::run(argc, argv);
    return 0;
  } catch (const pgsink::Error& error) {
    fmt::print(stderr, "error: {}\n", pgsink::cli::explain(error));
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
  }
  return 1;
}
