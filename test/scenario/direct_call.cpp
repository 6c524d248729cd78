// Calls one of the SQL functions as `pgsink --direct` would, for a foreign server that a test has
// made. It takes the connection string, the server, the function and its further arguments, and
// prints a line of JSON for each notice, row and error.
#include <fmt/core.h>

#include <map>

#include "base/join.h"
#include "cli/direct_way.h"
#include "values/text.h"

namespace {

using namespace pgsink;

void print_message(std::string_view kind, const Error& error) {
  const std::vector fields = {error.sqlstate, error.message, error.detail, error.hint};
  fmt::print("[\"{}\", {}]\n", kind, join(fields, ", ", json_string));
}

// "-" is NULL, "=text" is a value, and ",a,b" is a list.
cli::Argument read_argument(std::string_view word) {
  if (word == "-") return {};
  if (word.starts_with('=')) return {std::string(word.substr(1))};
  std::vector<std::string> names;
  for (const char c : word) c == ',' ? names.push_back("") : names.back().push_back(c);
  return {.names = names};
}

Options read_options(const cli::Job& job) {
  Options options;
  for (const cli::Row& row :
       cli::Connection(job.dsn).query("SELECT o.* FROM pg_foreign_server, "
                                      "pg_options_to_table(srvoptions) o WHERE srvname = $1",
                                      {job.server})) {
    options.emplace_back(row.at(0), row.at(1));
  }
  return options;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, api::Function*> functions = {
      {"sync", api::sync},       {"backfill", api::backfill}, {"verify", api::verify},
      {"migrate", api::migrate}, {"reload", api::reload},     {"doctor", api::doctor},
      {"cutover", api::cutover}, {"reports", api::reports}};
  cli::Job job{.server = argv[2], .dsn = argv[1]};
  job.options = read_options(job);
  std::vector<cli::Argument> arguments = {{job.server}};
  for (int n = 4; n < argc; ++n) arguments.push_back(read_argument(argv[n]));
  const auto way = cli::direct_way(job, "", [](const Error& notice, bool is_warning) {
    print_message(is_warning ? "WARNING" : "NOTICE", notice);
  });
  try {
    for (const cli::Row& row : way->call({argv[3], functions.at(argv[3])}, arguments)) {
      fmt::print("[\"row\", {}]\n", join(row, ", ", json_string));
    }
  } catch (const Error& error) {
    print_message("ERROR", error);
  }
}
