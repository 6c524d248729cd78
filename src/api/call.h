#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sink/server.h"
#include "store/server/shim/core.h"

// The bodies of the SQL functions. Their arguments and results are all passed as text.
namespace pgsink::api {

class Arguments {
 public:
  explicit Arguments(std::span<const PgsinkArgument> given) : given_(given) {}

  std::optional<std::string> text(size_t position) const;
  std::optional<bool> optional_flag(size_t position) const;
  bool flag(size_t position) const { return optional_flag(position).value_or(false); }
  std::optional<std::vector<std::string>> list(size_t position) const;

  // Throws for NULL.
  std::string required(size_t position, const char* name) const;
  // The first argument, which must name a server that the caller may run.
  Server server() const;

 private:
  bool is_null(size_t position) const;

  std::span<const PgsinkArgument> given_;
};

using Cell = std::optional<std::string>;

struct Result {
  void add(std::initializer_list<Cell> row) {
    cells.insert(cells.end(), row);
    width = row.size();
  }

  std::vector<Cell> cells;
  size_t width = 0;
};

inline Cell number(int64_t value) { return std::to_string(value); }
inline Cell number(std::optional<int64_t> value) { return value ? number(*value) : Cell(); }
inline Cell unless_empty(const std::string& text) { return text.empty() ? Cell() : text; }

using Function = void(const Arguments&, Result&);

// passes.cpp
Function backfill, configure, cutover, doctor, file_identity, migrate, reload, reports, stop, sync,
    verify;
// dropping.cpp
Function warn_of_dropped;
// following.cpp
Function follow, pause, run;
// watching.cpp
Function files_rows, history_rows, metrics, progress_rows, status_rows, table_status_rows;

}  // namespace pgsink::api
