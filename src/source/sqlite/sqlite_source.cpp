#include "source/sqlite/sqlite_source.h"

#include <fmt/core.h>

#include "source/sqlite/file_doctor.h"
#include "source/sqlite/file_pacer.h"
#include "source/sqlite/replacement.h"

namespace pgsink {
namespace {

constexpr size_t kCachedBytes = size_t{2} << 20;
constexpr size_t kCachedBytesOfRemoteTarget = size_t{56} << 20;

}  // namespace

Plan SqliteSource::plan() {
  until_read([](bool) {});
  return file_.plan();
}

Plan SqliteSource::plan_for(const Target& target) {
  until_read([&](bool) { fitter_.look(target); });
  return file_.plan();
}

void SqliteSource::examine(const Target& target, const Plan& plan, Findings& findings) {
  Findings found;
  until_read([&](bool) { found = examine_file(file_.snapshot(), target, plan); });
  findings.insert(findings.end(), found.begin(), found.end());
}

std::unique_ptr<Pacer> SqliteSource::pacer() {
  background_ = std::make_unique<BackgroundComparison>();
  return std::make_unique<FilePacer>(server_.settings, *this);
}

void SqliteSource::forget_target() {
  memory_.reset();
  records_.reset();
  if (background_ != nullptr) background_ = std::make_unique<BackgroundComparison>();
}

std::optional<Clock::time_point> SqliteSource::next_work() const {
  if (!has_gap_) return rejected_.next_try();
  return std::min(background_->next_step(),
                  rejected_.next_try().value_or(Clock::time_point::max()));
}

void SqliteSource::attempt(const std::function<void(bool)>& body) {
  try {
    body(file_.open(attempts_.protection()));
    file_.snapshot().require_intact();
  } catch (const SourceChanged& lost) {
    file_.discard();
    memory_.reset();
    if (records_) records_->undo();
    if (attempts_.lost(file_.protection())) throw;
    attempts_ = {};
    throw Error(lost);
  } catch (const PlanOutgrown& outgrown) {
    file_.discard();
    forget_target();
    if (fitter_.note(outgrown)) throw SourceChanged(server_.settings.database);
    throw;
  } catch (...) {
    file_.discard();
    forget_target();
    throw;
  }
  file_.close();
  if (records_) records_->end();
  attempts_ = {};
}

void SqliteSource::until_read(const std::function<void(bool)>& body) {
  for (;;) {
    try {
      return store().subtransaction([&] { attempt(body); });
    } catch (const SourceChanged&) {
      store().check_interrupts();
    }
  }
}

PassResult SqliteSource::pass(const Target& target, SourceState& state,
                              const PassRequest& request) {
  PassResult result;
  const std::string position = state.position;
  const auto body = [&](bool has_same_schema) {
    state.position = position;
    result = run(target, state, request, has_same_schema);
  };
  try {
    // A follower repeats its whole transaction, which saves each pass a subtransaction.
    background_ != nullptr ? attempt(body) : until_read(body);
  } catch (const ArchiveConflict& conflict) {
    throw replaced_error(server_, conflict.message);
  }
  // Until attempt() has returned, the pass may still be undone and need the same pages again.
  if (background_ != nullptr) background_->pass_succeeded(has_gap_);
  fitter_.pass_succeeded();
  return result;
}

PassResult SqliteSource::run(const Target& target, SourceState& state, const PassRequest& request,
                             bool has_same_schema) {
  const bool only_changed = request.depth == Depth::Recent && has_same_schema && memory_;
  DigestTable digests(target);
  RecordCache& records = records_in(digests);
  if (!only_changed) {
    file_.plan().require_usable();
    TableStates states = read_table_states(target);
    if (!states.empty()) require_tables();
    fitter_.prepare(target, request, states);
    std::vector<std::string> names;
    for (const auto& [name, table_state] : states) {
      if (!request.dry_run) names.push_back(name);
    }
    PageMap map(records, names, server_.identity() + " " + server_.settings.instance,
                state.position);
    memory_ = {std::move(states), std::move(map)};
  }
  FilePass pass(target, request, file_, records, *memory_, rejected_, background_.get());
  PassResult result = pass.run(only_changed, state.position);
  digests.flush();
  const FileImage& image = file_.snapshot().image();
  position_ = image.position();
  has_read_all_writes_ = background_ != nullptr && !image.may_have_unseen_commit();
  has_gap_ = pass.leaves_gap();
  return result;
}

RecordCache& SqliteSource::records_in(DigestTable& digests) {
  const bool follows_remotely = background_ != nullptr && store().session().is_remote;
  if (!records_) records_.emplace(follows_remotely ? kCachedBytesOfRemoteTarget : kCachedBytes);
  records_->begin(digests);
  if (follows_remotely && memory_) records_->load_all();
  return *records_;
}

// With no table left to compare, such a pass would claim that the target is current.
void SqliteSource::require_tables() {
  const Settings& settings = server_.settings;
  if (!file_.schema().tables.empty()) return;
  if (settings.kind != Kind::Apiary && file_.snapshot().image().size() > 0) return;
  throw Error(sqlstate::kDataCorrupted,
              fmt::format("\"{}\" has lost all of its tables", settings.database),
              "Put the file back, or start its application, and run the pass again.");
}

}  // namespace pgsink
