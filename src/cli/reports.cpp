#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/way.h"

namespace pgsink::cli {

void run_reports(const Arguments& arguments) {
  const Job job = load_job(arguments);
  const std::unique_ptr<Way> way = choose_way(job);
  Rows views;
  way->with_server(Way::Ending::Commit, [&] {
    views = way->call({"pgsink_reports", api::reports}, {{job.server}, {arguments.schema}});
  });
  for (const Row& view : views) fmt::print("{}\n", view.at(0));
  fmt::print("{}\n", way_taken(*way));
}

}  // namespace pgsink::cli
