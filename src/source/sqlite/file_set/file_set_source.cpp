#include "source/sqlite/file_set/file_set_source.h"

#include <fmt/core.h>

#include <algorithm>

#include "sink/history.h"
#include "source/sqlite/file_set/file_set_pacer.h"
#include "source/sqlite/file_set/file_set_pass.h"

namespace pgsink {

std::unique_ptr<Pacer> FileSetSource::pacer() {
  is_followed_ = true;
  return std::make_unique<FileSetPacer>(server_.settings, *this);
}

void FileSetSource::forget_target() {
  queue_.reset();
  record_.reset();
  visitor_.forget_target();
}

PassResult FileSetSource::pass(const Target& target, SourceState& state,
                               const PassRequest& request) {
  const bool is_call = !is_followed_;
  if (!queue_ || request.depth != Depth::Recent) look_at_all(target, request);
  PassResult result{
      FileSetPass(target, state, request, queue_.value(), visitor_, is_followed_).run()};
  if (!has_database()) {
    if (is_call) throw no_match_error(server_);
    result.waiting_for = status_line(no_match_error(server_));
  }
  const Plan& plan = visitor_.merged_plan();
  // This throws for a mistyped name. A follower may have yet to visit the file that has the table.
  if (is_call && !plan.tables.empty()) select_tables(plan, request.tables);
  if (request.dry_run) return result;

  for (const TablePlan& table : plan.tables) {
    record_->add_table(target, table.name);
    record_->has_retention |= table.retain.has_value();
  }
  // A call has held its tables locked, so whatever has changed them is its own work.
  if (is_call && !result.tables.empty()) record_->renew(target);
  record_->store(target);

  result.unfinished = queue_->has_backlog();
  const bool has_seen_all =
      !queue_->has_healthy_file_waiting() && !request.tables && !request.instance;
  if (has_seen_all) state.position = position_of_file_set(looked_at);
  if (const int64_t count = queue_->count_in_trouble(); count > 0) {
    const FileState& first = queue_->first_in_trouble().state;
    result.waiting_for = fmt::format("{} file(s) cannot be copied. Instance \"{}\": {}", count,
                                     first.instance, first.last_error);
  }
  result.current_at = has_seen_all && result.waiting_for.empty() ? looked_at : 0;
  return result;
}

void FileSetSource::look_at_all(const Target& target, const PassRequest& request) {
  if (!queue_) queue_.emplace(read_file_states(target));
  if (!request.dry_run) {
    if (!record_) record_.emplace(target);
    if (!record_->renew(target)) {
      void_file_stamps(target);
      queue_->forget_stamps();
      visitor_.forget_target();
    }
  }
  if (request.instance) {
    const InstancePaths paths = paths_of_instance(server_.settings, *request.instance);
    return queue_->add_to_backlog(queue_->file(*request.instance, paths.match));
  }
  looked_at = current_instant();
  queue_->look_for_changes(pattern_, request.depth == Depth::Sweep, were_watched);
  // Named tables and retention need the plans, for which one file of each schema must be opened.
  if (!request.tables && (!record_ || !record_->has_retention)) return;
  std::set<int64_t> schemas;
  for (auto& [instance, file] : queue_->files()) {
    if (file.state.health == FileState::Health::Current && !visitor_.has_seen(file.state.schema) &&
        schemas.insert(file.state.schema).second) {
      queue_->add_to_backlog(file);
    }
  }
}

bool FileSetSource::has_database() {
  return queue_->has_healthy_file_waiting() ||
         std::ranges::any_of(queue_->files(), [](const auto& entry) {
           const FileState& file = entry.second.state;
           return file.health == FileState::Health::Current || file.is_in_trouble();
         });
}

TablePlans FileSetSource::tables_of_pass(const PassRequest& request) {
  const Plan& plan = visitor_.merged_plan();
  return select_tables(plan, known_tables(request, plan));
}

}  // namespace pgsink
