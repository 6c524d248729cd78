#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/way.h"

namespace pgsink::cli {

void run_cutover(const Arguments& arguments) {
  Job job = load_job(arguments);
  job.passes_migrate = true;
  const std::unique_ptr<Way> way = choose_way(job);
  Rows steps;
  way->with_server(commit_unless(arguments.dry_run), [&] {
    steps = way->call({"pgsink_cutover", api::cutover}, {{job.server}, flag(arguments.dry_run)});
  });
  int64_t by_hand = 0;
  for (const Row& step : steps) {
    if (step.at(1) == "apply") {
      print_statement(step.at(2));
    } else {
      print_comment(fmt::format("by hand  {}: {}", step.at(0), step.at(2)));
      ++by_hand;
    }
  }
  print_comment(fmt::format(
      "{}{} {}applied, {} left to do by hand", arguments.dry_run ? "dry run: " : "",
      counted(std::ssize(steps) - by_hand, "statement"), arguments.dry_run ? "not " : "", by_hand));
  print_comment(way_taken(*way));
}

}  // namespace pgsink::cli
