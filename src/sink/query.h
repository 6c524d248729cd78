#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rows/rows.h"
#include "sink/store.h"

namespace pgsink {

// One SQL statement with its parameters: Query("… $1 … $2").text(a).integer(b).run().
// Its plan is kept for the session. Text goes in and comes out as UTF-8.
class Query {
 public:
  using Receiver = Store::Receiver;

  explicit Query(std::string sql) : sql_(std::move(sql)) {}
  Query(Query&&) = default;

  Query& text(std::string_view value);
  Query& text_or_null(std::string_view value);  // NULL if empty
  Query& bytea(std::string_view value);
  Query& integer(std::optional<int64_t> value);
  Query& instant(std::optional<int64_t> value);
  Query& boolean(bool value);
  Query& datum(Oid type, Datum value, bool is_null = false);

  // The statement can read them from pgsink_rows (c0, c1, …).
  Query& rows(const PgsinkRows& rows);
  // Runs it as another role than the current one.
  Query& as(Oid role);
  // Text values are in the server's encoding already, and are wanted back in it.
  Query& in_server_encoding();
  // For a statement whose plan is not worth keeping, as with DDL, or depends on its parameters.
  Query& once();

  // Returns the number of rows that it wrote, or that it passed to the receiver.
  uint64_t run(const Receiver& receiver = {});
  bool finds_row() {
    return run([](RowView) {}) > 0;
  }
  // The same without waiting for the answer; see Store::send().
  void send(Receiver receiver = {}, Store::Counted counted = {});

 private:
  SqlStatement statement() const;
  template <typename Call>
  void as_its_role(const Call& call) const;
  Query& varlena(Oid type, std::string_view payload);

  std::string sql_;
  std::vector<Oid> types_;
  std::vector<Datum> values_;
  std::vector<uint8_t> nulls_;
  std::vector<std::vector<char>> varlenas_;
  std::optional<PgsinkRows> rows_;
  std::optional<Oid> role_;
  bool server_encoding_ = false;
  bool keep_plan_ = true;
};

}  // namespace pgsink
