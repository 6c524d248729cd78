#include "source/postgres/layout_match.h"

#include <algorithm>

#include "values/type.h"

namespace pgsink::postgres {
namespace {

class Matcher {
 public:
  Matcher(const SourceRelation& table, const Layout& layout, Lsn commit)
      : fields_(layout.columns), commit_(commit) {
    for (const Attribute& column : table.columns) {
      if (column.published) placements_.push_back({&column});
    }
    for (const Attribute& column : table.history.dropped) {
      if (column.published && column.history.dropped_by > commit) placements_.push_back({&column});
    }
    std::ranges::sort(placements_, {}, [](const Placement& one) { return one.column->number; });
  }

  // Each column in turn either takes the next field or is absent. This finds every step that lies
  // on some way from the first column and field to the last.
  std::optional<std::vector<Placement>> run() {
    std::vector<std::vector<size_t>> reachable = {{0}};  // the next field, before each column
    for (const Placement& placement : placements_) {
      std::vector<size_t> next;
      for (const size_t field : reachable.back()) {
        if (may_lack(*placement.column, field) && (next.empty() || next.back() != field)) {
          next.push_back(field);
        }
        if (may_be(*placement.column, field)) next.push_back(field + 1);
      }
      reachable.push_back(std::move(next));
    }
    std::vector<size_t> leading_to_end = {fields_.size()};
    for (size_t i = placements_.size(); i-- > 0;) {
      leading_to_end = place(placements_[i], reachable[i], leading_to_end);
    }
    if (leading_to_end != reachable.front()) return std::nullopt;
    return std::move(placements_);
  }

 private:
  // Returns those of `starts` from which the column leads to one of `ends`.
  std::vector<size_t> place(Placement& placement, const std::vector<size_t>& starts,
                            const std::vector<size_t>& ends) const {
    std::vector<size_t> useful;
    for (const size_t field : starts) {
      const bool takes =
          may_be(*placement.column, field) && std::ranges::binary_search(ends, field + 1);
      const bool lacks =
          may_lack(*placement.column, field) && std::ranges::binary_search(ends, field);
      if (takes) placement.fields.push_back(field);
      if (lacks) placement.may_be_absent = true;
      if (takes || lacks) useful.push_back(field);
    }
    return useful;
  }

  bool may_be(const Attribute& column, size_t field) const {
    if (field >= fields_.size()) return false;
    const Layout::Column& sent = fields_[field];
    if (column.history.dropped_by == 0 && column.history.altered_by <= commit_) {
      return sent.name == column.name && sent.type == column.type && sent.typmod == column.typmod;
    }
    const int then = type_family(sent.type);
    const int now = column.history.changed_family ? 0 : type_family(column.type);
    return then == now || then == 0 || now == 0;
  }

  // Before a column was added, no later one was there either.
  bool may_lack(const Attribute& column, size_t next_field) const {
    return column.history.dropped_by != 0 ||
           (column.history.added_by > commit_ && next_field == fields_.size());
  }

  const std::vector<Layout::Column>& fields_;
  Lsn commit_;
  std::vector<Placement> placements_;
};

}  // namespace

std::optional<std::vector<Placement>> match_layout(const SourceRelation& table,
                                                   const Layout& layout, Lsn commit) {
  return Matcher(table, layout, commit).run();
}

int type_family(uint32_t type) {
  const std::initializer_list<std::initializer_list<Type>> families = {
      {Type::Text},
      {Type::Int2, Type::Int4, Type::Int8, Type::Float4, Type::Float8, Type::Numeric},
      {Type::Date, Type::Timestamp, Type::TimestampTz},
      {Type::Bool},
      {Type::Uuid},
      {Type::Jsonb},
      {Type::Bytea}};
  int number = 0;
  for (const auto& family : families) {
    ++number;
    if (std::ranges::count(family, type_for_oid(type)) > 0) return number;
  }
  return 0;
}

}  // namespace pgsink::postgres
