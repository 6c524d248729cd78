#pragma once

#include <string>
#include <vector>

// The pgsink command is a client of the extension's SQL functions, which do all the work.
namespace pgsink::cli {

struct Arguments {
  std::string config;
  std::string database;
  std::vector<std::string> tables;
  std::string metrics;
  bool dry_run = false;
  bool migrate = false;
  bool once = false;
  bool verbose = false;
};

// Each throws where the exit status is 1.
void run_doctor(const Arguments& arguments);
void run_migrate(const Arguments& arguments);
void run_backfill(const Arguments& arguments);
void run_sync(const Arguments& arguments);

}  // namespace pgsink::cli
