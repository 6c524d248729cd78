#include "store/remote/statements.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <cstdlib>
#include <memory>

#include "base/join.h"
#include "store/remote/big_endian.h"
#include "store/remote/wire_type.h"
#include "values/ascii.h"

namespace pgsink::remote {
namespace {

// The index of a value of the `n`th picked row, or of the `n`th row if there are no picks.
size_t place_of(const PgsinkRows& rows, size_t n, size_t column) {
  return (rows.picks != nullptr ? rows.picks[n] : n) * static_cast<size_t>(rows.width) + column;
}

// Each of these returns the placeholder of the parameter that it adds. A domain travels as its base
// type, since its checks would reject the NULLs that stand for no value.
class Parameters {
 public:
  Parameters(Request& request, Types& types) : request_(request), types_(types) {}

  std::string add_value(const PgsinkRows& rows, size_t n, size_t column) {
    const Oid type = base_type(rows, column);
    const size_t place = place_of(rows, n, column);
    std::optional<std::string> bytes;
    if (!rows.nulls[place]) WireType(type).append(bytes.emplace(), rows.values[place]);
    return add(type, std::move(bytes));
  }

  std::string add_array(const PgsinkRows& rows, size_t column) {
    const Oid type = base_type(rows, column);
    std::string bytes;
    // One dimension, which may hold NULLs and starts at 1.
    for (const size_t word : {size_t{1}, size_t{1}, size_t{type}, rows.count, size_t{1}}) {
      append_big_endian(bytes, word, sizeof(int32_t));
    }
    const WireType wire(type);
    for (size_t n = 0; n < rows.count; ++n) {
      const size_t place = place_of(rows, n, column);
      wire.append_field(bytes, rows.values[place], rows.nulls[place]);
    }
    return add(types_.array_of(type), std::move(bytes));
  }

  Oid base_type(const PgsinkRows& rows, size_t column) {
    return types_.describe(rows.types[column], -1).base_oid;
  }

 private:
  std::string add(Oid type, std::optional<std::string> bytes) {
    constexpr size_t kMostParameters = 65535;
    if (request_.types.size() == kMostParameters) {
      throw StoreError(sqlstate::kProgramLimit, "a batch holds too many arrays",
                       "Lower sync.batch_size.");
    }
    request_.types.push_back(type);
    request_.values.push_back(std::move(bytes));
    return fmt::format("${}", request_.types.size());
  }

  Request& request_;
  Types& types_;
};

std::string rows_query(const PgsinkRows& rows, Request& request, Types& types) {
  Parameters parameters(request, types);
  std::vector<std::string> columns;
  std::vector<std::string> unnested;
  std::string joins;
  for (size_t column = 0; column < static_cast<size_t>(rows.width); ++column) {
    columns.push_back(fmt::format("c{}", column));
    const Oid type = parameters.base_type(rows, column);
    if (types.array_of(type) != 0) {
      unnested.push_back(
          fmt::format("unnest({}) AS c{}", parameters.add_array(rows, column), column));
      continue;
    }
    // There is no array of arrays, so each such value is a parameter.
    std::string values = fmt::format("(0, NULL::{})", types.name(type, -1));
    for (size_t n = 0; n < rows.count; ++n) {
      values += fmt::format(", ({}, {})", n + 1, parameters.add_value(rows, n, column));
    }
    joins += fmt::format(" JOIN (VALUES {0}) v{1} (n, c{1}) USING (n)", values, column);
    request.keep_plan = false;
  }
  if (joins.empty()) return "SELECT " + join(unnested, ", ");
  unnested.push_back(fmt::format("generate_series(1, {}) AS n", rows.count));
  return fmt::format("SELECT {} FROM (SELECT {}) given{} ORDER BY n", join(columns, ", "),
                     join(unnested, ", "), joins);
}

std::string with_rows(std::string_view sql, const std::string& query) {
  sql = ascii::trim(sql);
  for (const std::string_view start : {"WITH RECURSIVE ", "WITH "}) {
    if (!sql.starts_with(start)) continue;
    return fmt::format("{}pgsink_rows AS ({}), {}", start, query, sql.substr(start.size()));
  }
  return fmt::format("WITH pgsink_rows AS ({}) {}", query, sql);
}

class RowReader {
 public:
  RowReader(const Tables& tables, const pg_result* result) {
    for (int column = 0; column < PQnfields(result); ++column) {
      wire_types_.emplace_back(PQftype(result, column));
      types_.push_back(tables.declared_type(PQftable(result, column), PQftablecol(result, column),
                                            PQftype(result, column)));
    }
    values_.resize(types_.size());
    nulls_.resize(types_.size());
  }

  RowView read(const pg_result* result, int row) {
    arena_.reset();
    for (size_t column = 0; column < types_.size(); ++column) {
      const int field = static_cast<int>(column);
      nulls_[column] = static_cast<uint8_t>(PQgetisnull(result, row, field));
      const std::string_view bytes(PQgetvalue(result, row, field),
                                   static_cast<size_t>(PQgetlength(result, row, field)));
      values_[column] = nulls_[column] != 0 ? 0 : wire_types_[column].read(bytes, arena_);
    }
    return {values_.data(), reinterpret_cast<const bool*>(nulls_.data()), types_.data()};
  }

 private:
  std::vector<WireType> wire_types_;
  std::vector<Oid> types_;
  std::vector<Datum> values_;
  std::vector<uint8_t> nulls_;
  Arena arena_;
};

}  // namespace

Request request_for(const SqlStatement& statement, Types& types) {
  Request request{.sql = statement.sql, .keep_plan = statement.keep_plan};
  Parameters parameters(request, types);
  for (size_t column = 0; column < static_cast<size_t>(statement.parameters.width); ++column) {
    parameters.add_value(statement.parameters, 0, column);
  }
  if (statement.rows != nullptr) {
    request.sql = with_rows(statement.sql, rows_query(*statement.rows, request, types));
  }
  return request;
}

uint64_t rows_affected(pg_result* result) {
  return std::strtoull(PQcmdTuples(result), nullptr, 10);
}

std::function<void(pg_result*)> result_reader(const Tables& tables, Store::Receiver receiver,
                                              Store::Counted counted) {
  if (!receiver && !counted) return {};
  return
      [&tables, receiver = std::move(receiver), counted = std::move(counted),
       reader = std::shared_ptr<RowReader>(), received = uint64_t{0}](pg_result* result) mutable {
        for (int row = 0; receiver && row < PQntuples(result); ++row, ++received) {
          if (reader == nullptr) reader = std::make_shared<RowReader>(tables, result);
          receiver(reader->read(result, row));
        }
        if (PQresultStatus(result) == PGRES_SINGLE_TUPLE) return;
        reader.reset();
        if (counted) counted(receiver ? received : rows_affected(result));
      };
}

}  // namespace pgsink::remote
