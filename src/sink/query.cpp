#include "sink/query.h"

#include "values/type.h"

namespace pgsink {

Query& Query::datum(Oid type, Datum value, bool is_null) {
  types_.push_back(type);
  values_.push_back(value);
  nulls_.push_back(static_cast<uint8_t>(is_null));
  return *this;
}

Query& Query::varlena(Oid type, std::string_view payload) {
  char* bytes = varlenas_.emplace_back(kVarlenaHeader + payload.size()).data();
  set_varlena_size(bytes, payload.size());
  payload.copy(bytes + kVarlenaHeader, payload.size());
  return datum(type, pointer_datum(bytes));
}

Query& Query::text(std::string_view value) { return varlena(type_oid(Type::Text), value); }

Query& Query::text_or_null(std::string_view value) {
  return value.empty() ? datum(type_oid(Type::Text), 0, true) : text(value);
}

Query& Query::bytea(std::string_view value) { return varlena(type_oid(Type::Bytea), value); }

Query& Query::integer(std::optional<int64_t> value) {
  return datum(type_oid(Type::Int8), static_cast<Datum>(value.value_or(0)), !value);
}

Query& Query::instant(std::optional<int64_t> value) {
  return datum(type_oid(Type::TimestampTz), static_cast<Datum>(value.value_or(0)), !value);
}

Query& Query::boolean(bool value) { return datum(type_oid(Type::Bool), value ? 1 : 0); }

Query& Query::rows(const PgsinkRows& rows) {
  rows_ = rows;
  return *this;
}

Query& Query::as(Oid role) {
  role_ = role;
  return *this;
}

Query& Query::in_server_encoding() {
  server_encoding_ = true;
  return *this;
}

Query& Query::once() {
  keep_plan_ = false;
  return *this;
}

SqlStatement Query::statement() const {
  return {
      .sql = sql_,
      .parameters = {static_cast<int>(types_.size()), types_.data(), values_.data(),
                     reinterpret_cast<const bool*>(nulls_.data()), 1},
      .rows = rows_ ? &*rows_ : nullptr,
      .server_encoding = server_encoding_,
      .keep_plan = keep_plan_,
  };
}

template <typename Call>
void Query::as_its_role(const Call& call) const {
  !role_ || *role_ == store().session().user ? call() : store().as_role(*role_, call);
}

uint64_t Query::run(const Receiver& receiver) {
  uint64_t count = 0;
  as_its_role([&] { count = store().run(statement(), receiver); });
  return count;
}

void Query::send(Receiver receiver, Store::Counted counted) {
  as_its_role([&] { store().send(statement(), std::move(receiver), std::move(counted)); });
}

}  // namespace pgsink
