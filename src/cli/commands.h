#pragma once

#include <optional>
#include <string>
#include <vector>

// Each command reads its config, chooses a Way, and prints what that returns.
namespace pgsink::cli {

struct Arguments {
  std::string config;
  std::string database;
  std::vector<std::string> tables;
  std::string metrics;
  std::string max_lag;
  std::optional<std::string> archive_as;
  std::optional<std::string> instance;
  std::optional<std::string> schema;
  bool direct = false;
  bool dry_run = false;
  bool migrate = false;
  bool once = false;
  bool verbose = false;
  bool json = false;
  bool repair = false;
  bool overwrite = false;
};

// Each throws to make the command exit with status 1.
void run_doctor(const Arguments& arguments);
void run_migrate(const Arguments& arguments);
void run_backfill(const Arguments& arguments);
void run_sync(const Arguments& arguments);
void run_status(const Arguments& arguments);
void run_verify(const Arguments& arguments);
void run_reload(const Arguments& arguments);
void run_cutover(const Arguments& arguments);
void run_reports(const Arguments& arguments);

}  // namespace pgsink::cli
