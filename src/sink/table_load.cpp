// The first load of a table, which builds its indexes last.
#include <fmt/core.h>

#include <algorithm>

#include "plan/plan_lookup.h"
#include "sink/table.h"

namespace pgsink {
namespace {

// With its key, it must fit a small index entry.
constexpr size_t kLongestInstance = 500;

}  // namespace

bool TargetTable::postpone_indexes(bool keys_ascend) {
  if (!direct_) return false;
  relation_.as_role(
      [&] { check_host(pgsink_host_seize_empty(relation_.oid, &indexes_postponed_)); });
  if (!indexes_postponed_) return false;
  const bool keys_are_short = instance_.size() <= kLongestInstance;
  check_host(pgsink_host_begin_load(relation_.oid, keys_ascend && keys_are_short, &page_load_));
  if (page_load_ == nullptr || !keys_are_short) return true;
  has_key_index_ = keys_ascend;
  if (plan_.key.size() == 1 && type(plan_.key[0]).oid() == type_oid(Type::Text)) {
    const bool has_instance = column_index(plan_, ColumnPlan::Origin::Instance).has_value();
    loaded_keys_.emplace(has_instance ? std::optional<std::string_view>(instance_) : std::nullopt);
  }
  return true;
}

bool TargetTable::runs_only_our_code() const {
  return page_load_ != nullptr && std::ranges::none_of(places_, [&](size_t place) {
           return relation_.columns[place].type.needs_adapting();
         });
}

void TargetTable::load(const Rows& rows, Picks picks) {
  const PgsinkRows picked = rows.only(picks);
  std::vector<PgsinkPlace> places(picks.size());
  relation_.as_role([&] {
    check_host(pgsink_host_load(page_load_, column_numbers().data(), &picked, places.data()));
  });
  for (size_t n = 0; loaded_keys_ && n < picks.size(); ++n) {
    if (!loaded_keys_->add(rows[picks[n]].bytes(plan_.key[0]), places[n])) loaded_keys_.reset();
  }
}

void TargetTable::end_load() {
  if (page_load_ == nullptr) return;
  check_host(pgsink_host_finish_load(std::exchange(page_load_, nullptr)));
  relation_.storage = Relation::find(schema_, plan_.name, Intent::Write).value().storage;
}

void TargetTable::build_key_index() {
  std::vector<int> numbers = {stored(plan_.key[0]).number};
  if (const auto instance = column_index(plan_, ColumnPlan::Origin::Instance)) {
    numbers.push_back(stored(*instance).number);
  }
  const LoadedKeys::Sorted sorted = loaded_keys_.value().sort();
  relation_.as_role([&] {
    check_host(pgsink_host_build_key(relation_.oid, numbers.data(), &sorted.keys, sorted.places,
                                     &has_key_index_));
  });
  loaded_keys_.reset();
}

void TargetTable::build_indexes() {
  if (!std::exchange(indexes_postponed_, false)) return;
  end_load();
  if (loaded_keys_) build_key_index();
  std::string statements;
  Query(
      "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = $1::oid AND NOT "
      "(indisprimary AND $2)")
      .integer(relation_.oid)
      .boolean(has_key_index_)
      .run([&](RowView row) { statements += fmt::format("REINDEX INDEX {};", row.bytes(0)); });
  if (!statements.empty()) relation_.query(statements).once().run();
}

}  // namespace pgsink
