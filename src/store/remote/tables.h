#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "sink/store.h"
#include "store/remote/types.h"

namespace pgsink::remote {

// Locks and describes the target's tables, as Store::describe_relation() asks.
class Tables {
 public:
  explicit Tables(Types& types) : types_(types) {}

  PgsinkRelation describe(const std::string& schema, const std::string& name, bool for_writing);

  // A result names only the base type of a domain. This gives the domain, where the result's column
  // is that of a table which has been described.
  Oid declared_type(Oid table, int column, Oid base_oid) const;

  // From now on a description is given out at once in later transactions, and checked while the
  // pass goes on. If the table has changed, a later statement throws ServerAltered.
  void keep_across_transactions() { is_kept_ = true; }
  void transaction_begins();
  // For a rollback, which releases locks and may undo DDL, and for DDL of our own.
  void forget();

 private:
  struct Description {
    PgsinkRelation relation{};
    std::vector<PgsinkColumn> columns;
    std::vector<std::string> names;
    std::string image;  // of all the above, which shows any change

    void add_row(RowView row);
  };

  Types& types_;
  std::map<std::string, Description> described_;       // by qualified name
  std::map<std::string, bool> locked_;                 // the same, and whether for writing
  std::map<std::pair<Oid, int>, PgsinkType> domains_;  // by table and column
  bool is_kept_ = false;
};

}  // namespace pgsink::remote
