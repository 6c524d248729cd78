#include "source/sqlite/table_copier.h"

#include <algorithm>

#include "plan/plan_lookup.h"
#include "rows/key.h"
#include "sink/table_contents.h"
#include "source/sqlite/source_trees.h"

namespace pgsink {
namespace {

// Rebuilding an index locks its readers out until commit, which only a large load is worth.
constexpr int64_t kRowsWorthIndexBuild = 5000;
// From so many new rows on, one question to the target saves looking each of them up.
constexpr uint64_t kManyNewRows = 100;

RowShape shape_of(const TargetTable& table, const Settings& settings) {
  const TablePlan& plan = table.plan();
  RowShape shape{.plan = &plan,
                 .type_oids = table.type_oids(),
                 .keys_can_be_plain = key_finds_one_row(plan),
                 .ascii_quarantine = !store().session().utf8,
                 .instance = settings.instance,
                 .now = current_instant(),
                 .batch_size = settings.batch_size};
  for (size_t column = 0; column < plan.columns.size(); ++column) {
    const ColumnType& type = table.type(column);
    shape.forms.push_back(type.form());
    if (is_key(plan, column)) {
      shape.keys_can_be_plain &= can_be_plain(type.form()) && type.description().base_typmod < 0;
    } else if (table.takes_lz4(column) && !type.needs_adapting()) {
      shape.lz4_columns.push_back(column);
    }
  }
  return shape;
}

}  // namespace

std::string plain_key(const TargetTable& table, std::span<const Datum> values) {
  std::string key;
  for (size_t part = 0; part < values.size(); ++part) {
    append_key_part(key, plain_part(values[part], table.type(table.plan().key[part]).form()));
  }
  return key;
}

TableCopier::TableCopier(const PassContext& context, const TablePlan& plan, Relation relation)
    : context_(context),
      plan_(plan),
      table_(context.target.settings(), plan, std::move(relation)),
      rows_(store().open_rows(table_)),
      shape_(shape_of(table_, context.target.settings())),
      quarantine_(context.target, plan.name),
      applier_(table_, *rows_, context.request.dry_run ? nullptr : &quarantine_) {}

bool TableCopier::is_keyed_by_rowid() const {
  return plan_.key.size() == 1 &&
         plan_.columns[plan_.key[0]].source_name == plan_.source.rowid_name &&
         is_integer(shape_.forms[plan_.key[0]]);
}

void TableCopier::copy(const Selection& selection, FirstLoad* load, const Observer& observer) {
  // A policy, trigger or type of a user's may read any table.
  DeferredWork* const meanwhile =
      load && load->runs_only_our_code() ? &context_.index_builds : nullptr;
  if (meanwhile == nullptr) context_.index_builds.do_all();
  const ReadSummary read = read_rows(
      context_.snapshot, shape_, selection,
      [&](Batch& batch) {
        applier_.apply(batch, Round::First, false, load);
        observer(batch);
      },
      meanwhile);
  summary_ = {std::max(summary_.highest_cursor, read.highest_cursor),
              summary_.met_odd_key || read.met_odd_key};
}

void TableCopier::expect_rows(std::vector<Locator> rows, std::optional<int64_t> first_new) {
  const auto needs_adapting = [&](size_t column) { return table_.type(column).needs_adapting(); };
  if (std::ranges::any_of(plan_.key, needs_adapting)) return;
  const auto expect = [&](const Batch& batch) {
    std::vector<uint32_t> picks;
    for (uint32_t row = 0; row < batch.facts.size(); ++row) {
      if (!batch.facts[row].key_refused) picks.push_back(row);
    }
    rows_->expect_look_up(batch.rows, picks);
  };
  if (!rows.empty() && rows.size() <= kManyNewRows) {
    read_rows(context_.snapshot, shape_, {.locators = std::move(rows)}, expect);
  }
  if (first_new && most_rows_from(*first_new) <= kManyNewRows) {
    read_rows(context_.snapshot, shape_, {.range = {first_new}}, expect);
  }
}

uint64_t TableCopier::most_rows_from(int64_t first) const {
  const int64_t last = last_row(context_.snapshot, plan_).value_or(RowPosition{first}).rowid;
  return static_cast<uint64_t>(last) - static_cast<uint64_t>(first) + 1;
}

void TableCopier::copy_rows(std::vector<Locator> rows, const Observer& observer) {
  copy({.locators = std::move(rows), .odd_keys_read = &odd_keys_read_}, nullptr, observer);
}

Selection TableCopier::scan_from(std::optional<int64_t> first, Finder* finder,
                                 Finder::Deadline deadline) const {
  Selection selection{.range = {first}, .consumer_is_fast = table_.is_direct()};
  // Only such a load can go on where it stopped as quickly as it began.
  if (!is_keyed_by_rowid()) deadline.reset();
  if (finder != nullptr) selection.goes_on = [=] { return finder->before_new_row(deadline); };
  return selection;
}

void TableCopier::copy_new_rows(int64_t first, Finder& finder, Finder::Deadline deadline,
                                const Observer& observer) {
  Selection selection = scan_from(first, &finder, deadline);
  selection.likely_new = true;
  selection.odd_keys_read = &odd_keys_read_;
  const uint64_t at_most = most_rows_from(first);
  const bool are_many = at_most > kManyNewRows;
  if (are_many && is_keyed_by_rowid()) {
    selection.absent_above = highest_key(table_);
    selection.all_absent = !selection.absent_above;
  }
  int64_t done = 0;
  copy(selection, nullptr, [&](const Batch& batch) {
    finder.save_progress();
    observer(batch);
    done += std::ssize(batch.facts);
    if (are_many) store().show_progress(context_.target.server().oid, plan_.name, done, at_most);
  });
}

std::optional<int64_t> TableCopier::estimated_rows() const {
  if (!estimate_) estimate_ = estimate_rows(context_.snapshot, plan_);
  return *estimate_;
}

bool TableCopier::sweep(Finder* finder, Finder::Deadline deadline) {
  applier_.forget_rows();
  summary_ = {};
  if (!table_.is_direct()) context_.index_builds.do_all();
  const std::optional<int64_t> highest = is_keyed_by_rowid() ? highest_key(table_) : std::nullopt;
  const bool was_empty = is_keyed_by_rowid() ? !highest : is_empty(table_);
  Selection selection = scan_from({}, finder, was_empty ? deadline : std::nullopt);
  selection.all_absent = was_empty;
  selection.absent_above = highest;
  selection.may_leave_json = table_.is_direct();
  const int64_t unmarked_rows =
      plan_.deletes != Deletes::Keep && !was_empty ? count_unmarked(table_) : 0;

  const std::optional<int64_t> estimate = estimated_rows();
  std::unique_ptr<FirstLoad> load;
  if (!context_.request.dry_run && was_empty && may_postpone_indexes(estimate)) {
    load = rows_->begin_load(is_keyed_by_rowid());
  }
  int64_t done = 0;
  bool refused_a_key = false;
  store().show_progress(context_.target.server().oid, plan_.name, done, estimate);
  copy(selection, load.get(), [&](const Batch& batch) {
    if (finder != nullptr) finder->save_progress();
    refused_a_key |= std::ranges::any_of(batch.facts, &RowFacts::key_refused);
    done += std::ssize(batch.facts);
    store().show_progress(context_.target.server().oid, plan_.name, done, estimate);
  });
  Body build_indexes = load ? load->finish() : nullptr;
  context_.index_builds.do_all();  // they hold memory
  if (build_indexes) context_.index_builds.add(std::move(build_indexes));

  // Each row met accounts for one stored row, so the counts tell whether any is left over.
  if (unmarked_rows > applier_.unmarked_rows_met()) remove_extra_rows(Round::First);
  return refused_a_key;
}

// A trigger on one of our own tables could read this one meanwhile.
bool TableCopier::may_postpone_indexes(std::optional<int64_t> rows) const {
  const Target& target = context_.target;
  return shape_.keys_can_be_plain && target.quarantine.value().plain &&
         target.digests.value().plain &&
         rows.value_or(kRowsWorthIndexBuild) >= kRowsWorthIndexBuild;
}

RetryTable TableCopier::for_retries(
    const std::function<void(const std::vector<Locator>&)>& before_read) {
  return {applier_, quarantine_,
          [this, before_read](std::vector<Locator> rows, bool describes_all,
                              const std::function<void(Batch&)>& consume) {
            before_read(rows);
            read_rows(context_.snapshot, shape_,
                      {.locators = std::move(rows), .describes_all = describes_all}, consume);
          },
          [this] { remove_extra_rows(Round::Again); }};
}

void TableCopier::remove_extra_rows(Round round) {
  const size_t parts = plan_.key.size();
  std::vector<uint32_t> types;
  for (const size_t column : plan_.key) types.push_back(shape_.type_oids[column]);
  Rows extras(types);
  std::vector<std::string_view> source_keys;
  std::optional<SourceRows> source;
  if (shape_.keys_can_be_plain) source.emplace(context_.snapshot, plan_, SourceRows::By::Key);
  each_key(table_, WhichRows::All, [&](RowView stored) {
    if (applier_.has_met_key({stored.values, parts})) return;
    const std::string key = source ? plain_key(table_, {stored.values + parts, parts}) : "";
    if (source && source->find(key)) return;
    const size_t row = extras.add();
    for (size_t part = 0; part < parts; ++part) {
      extras.set(row, part, table_.type(plan_.key[part]).copy(stored.values[part], extras.arena));
    }
    source_keys.push_back(copy_to_arena(key, extras.arena));
  });
  context_.snapshot.require_intact();

  Batch batch(shape_.type_oids);
  for (size_t extra = 0; extra < extras.size(); ++extra) {
    const size_t row = batch.rows.add();
    for (size_t part = 0; part < parts; ++part) {
      batch.rows.set(row, plan_.key[part], extras[extra].values[part]);
    }
    if (const auto column = table_.deleted_at())
      batch.rows.set(row, *column, static_cast<Datum>(shape_.now));
    batch.facts.push_back({.key = source_keys[extra], .presence = Presence::Gone});
    if (batch.facts.size() == shape_.batch_size || extra + 1 == extras.size()) {
      applier_.apply(batch, round, true);
      batch.clear();
    }
  }
}

}  // namespace pgsink
