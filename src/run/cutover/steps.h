#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/relation.h"

namespace pgsink::cutover {

// A row of pgsink_cutover's result.
struct Step {
  std::string table;
  bool by_hand = false;
  std::string detail;  // the statement that was applied, or what was not translated
};

// Runs the statements for one table, and lists them.
class TableSteps {
 public:
  TableSteps(std::string table, Relation relation, std::vector<Step>& steps)
      : table_(std::move(table)), relation_(std::move(relation)), steps_(steps) {}

  const Relation& relation() const { return relation_; }
  // "ALTER TABLE <the table> <clause>"
  std::string alter(const std::string& clause) const;

  void apply(const std::string& statement);
  // Returns the error, and lists nothing, if the table's rows or types do not allow the statement.
  std::optional<Error> attempt(const std::string& statement);
  // Where they do not, it is left to the user, with PostgreSQL's reason. Returns whether it ran.
  bool apply_or_leave(const std::string& statement);

  void leave(std::string detail);
  void leave(const std::string& statement, const std::string& reason);

 private:
  std::string table_;
  Relation relation_;
  std::vector<Step>& steps_;
};

// The message and its detail.
std::string reason_of(const Error& error);

}  // namespace pgsink::cutover
