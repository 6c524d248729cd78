#include "store/remote/remote_rows.h"

#include <unordered_map>

#include "sink/key_image.h"
#include "sink/look_up.h"
#include "sink/sql_rows.h"
#include "store/remote/copy_load.h"

namespace pgsink::remote {
namespace {

// Waits for no write, and can look rows up ahead of time.
class RemoteRows : public SqlRows {
 public:
  RemoteRows(TargetTable& target, Session& session)
      : SqlRows(target), session_(session), stored_(target.type_oids()) {}

  // Only a direct table is read ahead. In another, a trigger or a foreign key may change a row
  // before look_up() is called.
  void expect_look_up(const Rows& rows, Picks picks) override {
    if (!table.is_direct() || picks.empty()) return;
    std::unordered_map<uint32_t, std::string> keys;
    for (const uint32_t pick : picks) expected_[keys[pick] = key_of(rows[pick])].reset();
    send_look_up(table, rows, picks, [this, keys = std::move(keys)](uint32_t pick, RowView stored) {
      const size_t row = stored_.add();
      for (size_t column = 0; column < stored_.width(); ++column) {
        if (stored.is_null(column)) continue;
        stored_.set(row, column, table.type(column).copy(stored.values[column], stored_.arena));
      }
      expected_[keys.at(pick)] = row;
    });
  }

  // The caller has awaited what was expected. Each answer serves once, since a write may follow it.
  void look_up(const Rows& rows, Picks picks, const Found& receiver,
               bool are_neighbours) const override {
    std::vector<uint32_t> unexpected;
    for (const uint32_t pick : picks) {
      const auto known = expected_.empty() ? expected_.end() : expected_.find(key_of(rows[pick]));
      if (known == expected_.end()) {
        unexpected.push_back(pick);
        continue;
      }
      if (known->second) receiver(pick, stored_[*known->second]);
      expected_.erase(known);
    }
    SqlRows::look_up(rows, unexpected, receiver, are_neighbours);
  }

  void insert(const Rows& rows, Picks picks) override {
    for (const uint32_t pick : picks) forget(rows[pick]);
    SqlRows::insert(rows, picks);
  }

  PgsinkChanged change(Rows& rows, std::span<const PgsinkChange> changes) override {
    for (const PgsinkChange& change : changes) {
      forget(rows[change.row]);
      statement_for(rows[change.row], change).send({}, expecting(1));
    }
    return {.written = changes.size()};
  }

  std::unique_ptr<FirstLoad> begin_load(bool /*keys_ascend*/) override {
    expected_.clear();
    return begin_copy_load(table, session_);
  }

 private:
  std::string key_of(RowView row) const {
    std::string image;
    write_key_image(
        table, [&](size_t part) { return row.values[table.plan().key[part]]; }, image);
    return image;
  }

  void forget(RowView row) {
    if (!expected_.empty()) expected_.erase(key_of(row));
  }

  Session& session_;
  Rows stored_;
  // By key: the row of `stored_`, or nothing if the table has none.
  mutable std::unordered_map<std::string, std::optional<size_t>> expected_;
};

}  // namespace

std::unique_ptr<TableRows> open_remote_rows(TargetTable& table, Session& session) {
  return std::make_unique<RemoteRows>(table, session);
}

}  // namespace pgsink::remote
