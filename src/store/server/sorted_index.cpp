#include "store/server/sorted_index.h"

#include <algorithm>
#include <new>
#include <numeric>

#include "store/server/boundary.h"
#include "store/server/key_column.h"
#include "store/server/shim/index_build.h"

namespace pgsink {
namespace {

using Parts = std::span<const SourceIndex::Part>;

// Besides its values, each row needs its heap position, its number and room in the sort.
constexpr size_t kBytesOfARow = 26;
// This limit keeps row numbers within 32 bits. It also keeps the sort of one column, which cannot
// be cancelled, to a few seconds.
constexpr size_t kMostSortBytes = size_t{1} << 30;
constexpr size_t kLongestEntry = 500;
constexpr size_t kKeysAtOnce = 1024;

// Values of these types are equal only if their bytes are. All but text sort as signed integers.
bool is_sortable(uint32_t oid) {
  constexpr Type kTypes[] = {Type::Text, Type::Bool, Type::Int2,      Type::Int4,
                             Type::Int8, Type::Date, Type::Timestamp, Type::TimestampTz};
  return std::ranges::any_of(kTypes, [oid](Type type) { return type_oid(type) == oid; });
}

class SortedIndex {
 public:
  SortedIndex(const Relation& relation, Parts parts) : relation_(relation), parts_(parts) {}

  // Without `sql`, this rebuilds the primary key. It then gives up on a duplicate, so that
  // PostgreSQL's own build reports it.
  bool build(const char* sql) {
    bool built = false;
    relation_.as_role([&] {
      if (!relation_.plain || !find_columns() || !reserve_memory() || !read_keys()) return;
      sort();
      const auto are_equal = [this](uint32_t a, uint32_t b) { return have_same_key(a, b); };
      if (sql == nullptr && std::ranges::adjacent_find(order_, are_equal) != order_.end()) return;
      built = write(sql);
    });
    return built;
  }

 private:
  bool find_columns() {
    for (const SourceIndex::Part& part : parts_) {
      const Relation::Column* column = relation_.column(part.column);
      if (column == nullptr || !is_sortable(column->type.oid())) return false;
      numbers_.push_back(column->number);
      types_.push_back(column->type.oid());
    }
    return true;
  }

  // This asks for much address space however small the table is, which strict overcommit may deny.
  bool reserve_memory() {
    try {
      for (const uint32_t type : types_)
        columns_.emplace_back(type == type_oid(Type::Text), most_rows());
      places_.reserve(most_rows());
      return true;
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

  size_t most_rows() const {
    return most_bytes_ / (kBytesOfARow + parts_.size() * sizeof(int64_t)) + 1;
  }

  // Returns whether the keys still fit.
  bool add_key(const Datum* values, const bool* nulls, PgsinkPlace place) {
    places_.push_back(place);
    size_t bytes = places_.size() * kBytesOfARow;
    size_t longest_entry = 0;
    for (KeyColumn& column : columns_) {
      column.add(*values++, *nulls++);
      bytes += column.bytes();
      longest_entry += column.longest() + sizeof(int64_t);
    }
    return bytes <= most_bytes_ && longest_entry <= kLongestEntry;
  }

  bool read_keys() {
    const auto add = [this](const Datum* values, const bool* nulls, PgsinkPlace place,
                            bool* goes_on) { *goes_on = add_key(values, nulls, place); };
    Callback callback(add);
    bool is_whole = false;
    callback.check(pgsink_host_scan_keys(relation_.oid, numbers_.data(), types_.data(),
                                         static_cast<int>(numbers_.size()),
                                         decltype(callback)::call, &callback, &is_whole));
    return is_whole;
  }

  // Each column's sort is stable, so the last column is sorted first. Rows with the same key stay
  // in the table's order, as a B-tree requires.
  void sort() {
    order_.resize(places_.size());
    std::iota(order_.begin(), order_.end(), 0);
    for (size_t part = columns_.size(); part-- > 0;) {
      KeyColumn& column = columns_[part];
      if (std::vector<uint32_t> texts = column.order_by_bytes(); !texts.empty()) {
        check_host(pgsink_host_sort_texts(relation_.oid, numbers_[part], column.texts().data(),
                                          texts.data(), texts.size()));
        column.rank_texts(texts);
      }
      column.sort(order_, parts_[part].descending);
      store().check_interrupts();
    }
  }

  bool have_same_key(uint32_t a, uint32_t b) const {
    return std::ranges::all_of(columns_,
                               [=](const KeyColumn& column) { return column.are_equal(a, b); });
  }

  bool write(const char* sql) const {
    void* tree = nullptr;
    check_host(pgsink_host_begin_index(relation_.oid, sql, numbers_.data(),
                                       static_cast<int>(numbers_.size()), &tree));
    if (tree == nullptr) return false;
    Rows keys(types_);
    for (size_t next = 0; next < order_.size(); keys.clear()) {
      std::vector<uint32_t> counts;
      std::vector<PgsinkPlace> places;
      while (next < order_.size() && keys.size() < kKeysAtOnce) {
        const uint32_t first = order_[next];
        const size_t key = keys.add();
        for (size_t part = 0; part < columns_.size(); ++part) {
          if (!columns_[part].is_null(first)) keys.set(key, part, columns_[part].value(first));
        }
        counts.push_back(0);
        do {
          places.push_back(places_[order_[next++]]);
          ++counts.back();
        } while (next < order_.size() && have_same_key(first, order_[next]));
      }
      const PgsinkRows all = keys.all();
      check_host(pgsink_host_add_keys(tree, &all, counts.data(), places.data()));
    }
    check_host(pgsink_host_finish_index(tree));
    return true;
  }

  const Relation& relation_;
  const Parts parts_;
  const size_t most_bytes_ = std::min(pgsink_host_sort_bytes(), kMostSortBytes);
  std::vector<int> numbers_;
  std::vector<uint32_t> types_;
  std::vector<KeyColumn> columns_;
  std::vector<PgsinkPlace> places_;  // of each row
  std::vector<uint32_t> order_;
};

}  // namespace

bool create_sorted_index(const Relation& relation, Parts columns, const std::string& sql) {
  return SortedIndex(relation, columns).build(sql.c_str());
}

bool rebuild_sorted_key(const Relation& relation) {
  std::vector<SourceIndex::Part> columns;
  for (const std::string& name : relation.primary_key) columns.push_back({name});
  return SortedIndex(relation, columns).build(nullptr);
}

}  // namespace pgsink
