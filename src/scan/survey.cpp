#include "scan/survey.h"

#include "scan/table.h"

namespace pgsink {

Survey survey(const std::string& path, const ScanRequest& request) {
  Snapshot snapshot(path);
  Table table(snapshot, request);
  Survey found{table.estimate_rows()};
  for (const ScanColumn& column : request.columns) found.lookups.push_back(table.lookup(column));
  return found;
}

}  // namespace pgsink
