#include "sink/probes.h"

#include <fmt/core.h>

#include "base/join.h"
#include "base/quote.h"
#include "plan/plan_lookup.h"
#include "sink/citus.h"
#include "sink/layout.h"

namespace pgsink {
namespace {

// Each of these takes the table as $1, and the numbers of its replicated columns as $2.

constexpr const char* kColumnsQuery = R"(
  SELECT attname::text, attnotnull, CASE WHEN attcollation <> 0 THEN ' COLLATE ' || attcollation::regcollation END,
         CASE WHEN attgenerated <> '' THEN pg_get_expr(adbin, adrelid) END
  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)";

// Rows that lie in an inheriting table are not subject to its parent's indexes.
constexpr const char* kRowsArriveAsGiven = R"(
  SELECT CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END,
         NOT relhasrules AND (relkind = 'p' OR NOT relhassubclass) AND NOT EXISTS (
           SELECT FROM pg_trigger WHERE tgtype & 2 <> 0 AND tgenabled <> 'D'
           AND tgrelid = ANY (t.oid || ARRAY(SELECT relid::oid FROM pg_partition_tree(t.oid))))
  FROM pg_class t WHERE oid = $1::oid)";

constexpr const char* kChecks = R"(
  SELECT conname::text, pg_get_expr(conbin, conrelid) FROM pg_constraint c
  WHERE conrelid = $1::oid AND contype = 'c' AND conkey <@ $2::int2[]
  AND to_jsonb(c) ->> 'conenforced' IS DISTINCT FROM 'false' ORDER BY conname)";

constexpr const char* kIndexes = R"(
  SELECT (SELECT relname::text FROM pg_class WHERE oid = indexrelid), indisexclusion,
         coalesce(pg_get_expr(indpred, indrelid), 'true'), parts.*,
         ARRAY(SELECT unnest(indkey) UNION SELECT refobjsubid::int2 FROM pg_depend
               WHERE (classid, objid, refobjid) = ('pg_class'::regclass, indexrelid, indrelid))
           <@ (0::int2 || $2::int2[])
  FROM pg_index, LATERAL (SELECT to_jsonb(pg_index) @> '{"indnullsnotdistinct": true}') since_15 (nulls_collide),
  LATERAL (
    SELECT string_agg(format('(%s)%s AS v%s', pg_get_indexdef(indexrelid, n, false),
                             ' COLLATE ' || nullif(indcollation[n - 1], 0)::regcollation, n), ', '),
           string_agg(format('(held.v%1$s OPERATOR(%2$s.%3$s) wanted.v%1$s%4$s)', n,
                             oprnamespace::regnamespace, oprname, CASE WHEN nulls_collide THEN
                               format(' OR held.v%1$s IS NULL AND wanted.v%1$s IS NULL', n) END), ' AND ')
    FROM generate_series(1, indnkeyatts) n, LATERAL (
      SELECT oprnamespace, oprname FROM pg_operator WHERE oid = CASE WHEN indisexclusion
        THEN (SELECT conexclop[n] FROM pg_constraint WHERE (conrelid, conindid) = (indrelid, indexrelid)
              AND conexclop IS NOT NULL)
        ELSE (SELECT amopopr FROM pg_opclass c, pg_amop WHERE c.oid = indclass[n - 1] AND
              (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, opcintype, opcintype, 3)) END) o
    HAVING count(*) = indnkeyatts) parts
  WHERE indrelid = $1::oid AND (indisunique OR indisexclusion) AND indisvalid AND NOT indisprimary
  ORDER BY indexrelid)";

// A delete that cascades may remove the very rows that another key would have held it back for.
constexpr const char* kForeignKeys = R"(
  SELECT conname::text, conrelid = $1::oid AND conkey <@ $2::int2[],
         confrelid = $1::oid AND NOT EXISTS (
           SELECT FROM pg_constraint WHERE confrelid = $1::oid AND confdeltype NOT IN ('a', 'r')),
         convalidated, conrelid = confrelid, c.relname::text,
         concat(CASE WHEN c.relkind <> 'p' THEN 'ONLY ' END, conrelid::regclass),
         concat(CASE WHEN p.relkind <> 'p' THEN 'ONLY ' END, confrelid::regclass), parts.*
  FROM pg_constraint k, pg_class c, pg_class p, LATERAL (
    SELECT string_agg(format('parent.%I OPERATOR(%s.%s) child.%I', pa.attname, oprnamespace::regnamespace,
                             oprname, ca.attname), ' AND '),
           string_agg(format('child.%I', ca.attname), ', '), string_agg(format('parent.%I', pa.attname), ', ')
    FROM unnest(conkey, confkey, conpfeqop) u(child, parent, operator), pg_attribute ca, pg_attribute pa, pg_operator o
    WHERE (ca.attrelid, ca.attnum, pa.attrelid, pa.attnum, o.oid) = (conrelid, child, confrelid, parent, operator)) parts
  WHERE k.oid = ANY (ARRAY(SELECT tgconstraint FROM pg_trigger WHERE tgrelid = $1::oid))
  AND contype = 'f' AND conparentid = 0 AND (c.oid, p.oid) = (conrelid, confrelid)
  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgconstraint = k.oid AND tgenabled <> 'O')
  AND current_setting('session_replication_role') <> 'replica' AND NOT row_security_active(confrelid)
  AND to_jsonb(k) ->> 'conperiod' IS DISTINCT FROM 'true' ORDER BY k.oid)";

// An exclusion constraint can put any number of rows in the way of one.
constexpr int kMostHolders = 16;

class ProbeMaker {
 public:
  explicit ProbeMaker(const TargetTable& table)
      : table_(table), name_(table.plan().name), key_(primary_key_of(table.plan())) {}

  std::vector<Probe> make() {
    ask(kRowsArriveAsGiven, [&](RowView row) {
      stored_ = row.text(0) + table_.relation().name;
      arrive_as_given_ = row.boolean(1);
    });
    // A unique index of a distributed table includes the distribution column.
    const auto instance = column_index(table_.plan(), ColumnPlan::Origin::Instance);
    if (table_.relation().distributed && instance && is_in_one_shard(table_)) {
      stored_ = fmt::format("(SELECT * FROM {} WHERE {} = $1)", stored_, table_.quoted(*instance));
    }
    read_columns();
    if (arrive_as_given_) ask(kChecks, [&](RowView row) { add_check(row); });
    ask(kIndexes, [&](RowView row) { add_index(row); });
    if (arrive_as_given_ && table_.relation().has_triggers) {
      ask(kForeignKeys, [&](RowView row) { add_foreign_key(row); });
    }
    return std::move(probes_);
  }

 private:
  void ask(const char* sql, const Query::Receiver& receiver) const {
    std::string numbers;
    for (size_t column = 0; column < table_.plan().columns.size(); ++column) {
      numbers += fmt::format("{}{}", column > 0 ? "," : "", table_.column(column).number);
    }
    table_.relation()
        .query(sql)
        .integer(table_.relation().oid)
        .text("{" + numbers + "}")
        .run(receiver);
  }

  std::string key_of(std::string_view alias) const {
    return join(key_, ", ", [&](const std::string& name) {
      return fmt::format("{}.{}", alias, quote_name(name));
    });
  }

  // Gives the rows the table's column names, so that the constraints' expressions apply to them.
  void read_columns() {
    std::string given;
    std::string unplanned;
    std::string generated;
    std::vector<std::string> required;
    ask(kColumnsQuery, [&](RowView row) {
      const std::string name = row.text(0);
      const auto planned = target_column_index(table_.plan(), name);
      if (planned) {
        given += fmt::format(", c{}{} AS {}", *planned + 2, row.bytes(2), quote_name(name));
        if (row.boolean(1) && std::ranges::count(key_, name) == 0) required.push_back(name);
      } else if (row.is_null(3)) {
        unplanned += fmt::format(", (SELECT {0} FROM {1} t WHERE ({2}) = ({3})) AS {0}",
                                 quote_name(name), stored_, key_of("t"), key_of("given"));
      } else {
        generated += fmt::format(", ({}) AS {}", row.bytes(3), quote_name(name));
      }
    });
    given_ =
        fmt::format("(SELECT c0 AS pgsink_row, c1 AS pgsink_is_new{} FROM pgsink_rows)", given);
    completed_ = fmt::format("(SELECT *{} FROM (SELECT *{} FROM {} given) given)", generated,
                             unplanned, given_);
    for (const std::string& name : required) {
      if (!arrive_as_given_) break;
      add_condition(
          fmt::format("num_nulls({}) > 0", quote_name(name)),
          {"23502",
           fmt::format(R"(null value in column "{}" of relation "{}" violates not-null constraint)",
                       name, name_)});
    }
  }

  Probe& add_condition(const std::string& fails, const Error& error) {
    return probes_.emplace_back(
        Probe{Probe::Kind::Values,
              fmt::format("SELECT pgsink_row FROM {} child WHERE {}", given_, fails), error, true});
  }

  void add_check(RowView row) {
    add_condition(
        fmt::format("NOT ({})", row.bytes(1)),
        {"23514", fmt::format(R"(new row for relation "{}" violates check constraint "{}")", name_,
                              row.bytes(0))});
  }

  void add_index(RowView row) {
    const bool needs_only_plan = row.boolean(5);
    const auto indexed = [&](const std::string& rows, std::string_view more) {
      size_t part = 0;
      const std::string key = join(key_, ", ", [&](const std::string& name) {
        return fmt::format("{} AS k{}", quote_name(name), part++);
      });
      return fmt::format("(SELECT {}{}, {} FROM {} t WHERE {})", more, key, row.bytes(3), rows,
                         row.bytes(2));
    };
    const auto key_from = [&](std::string_view alias, size_t part) {
      return join(std::span(key_).subspan(part), ", ",
                  [&](const std::string&) { return fmt::format("{}.k{}", alias, part++); });
    };
    const size_t instance_parts = key_.size() - table_.plan().key.size();
    const std::string sql = fmt::format(
        "SELECT pgsink_row, held.* FROM {} wanted, LATERAL (SELECT {}, {} FROM {} held"
        " WHERE {} AND ({}) <> ({}) LIMIT {}) held",
        indexed(needs_only_plan ? given_ : completed_, "pgsink_row, "),
        instance_parts > 0 ? "held.k0 = wanted.k0" : "true", key_from("held", instance_parts),
        indexed(stored_, ""), row.bytes(4), key_from("held", 0), key_from("wanted", 0),
        kMostHolders);
    const Error error =
        row.boolean(1)
            ? Error("23P01",
                    fmt::format(R"(conflicting key value violates exclusion constraint "{}")",
                                row.bytes(0)))
            : Error(sqlstate::kUniqueViolation,
                    fmt::format(R"(duplicate key value violates unique constraint "{}")",
                                row.bytes(0)));
    probes_.push_back({Probe::Kind::Conflict, sql, error, arrive_as_given_ && needs_only_plan});
  }

  // Where a table refers to itself, the parent may be in the same write as its child.
  void add_foreign_key(RowView row) {
    const bool is_self = row.boolean(4);
    const std::string violates =
        fmt::format(R"(on table "{}" violates foreign key constraint "{}")", name_, row.bytes(0));
    const auto not_among_given = [&](std::string_view columns, std::string_view given,
                                     std::string_view alias) {
      return is_self ? fmt::format(" AND ({}) NOT IN (SELECT {} FROM {} {})", columns, given,
                                   given_, alias)
                     : "";
    };
    if (row.boolean(1)) {
      // An update that leaves the key alone is not checked, which matters if it was never
      // validated.
      add_condition(
          fmt::format(
              "{} AND num_nulls({}) = 0 AND NOT EXISTS (SELECT FROM {} parent WHERE {} OFFSET 0){}",
              row.boolean(3) ? "true" : "pgsink_is_new", row.bytes(9), row.bytes(7), row.bytes(8),
              not_among_given(row.bytes(9), row.bytes(10), "parent")),
          {sqlstate::kForeignKeyViolation, "insert or update " + violates})
          .links_rows = is_self;
    }
    if (!row.boolean(2)) return;
    probes_.push_back(
        {Probe::Kind::Delete,
         fmt::format("SELECT pgsink_row FROM {} given WHERE EXISTS (SELECT FROM {} parent, {} child"
                     " WHERE ({}) = ({}) AND {}{} OFFSET 0)",
                     given_, row.bytes(7), row.bytes(6), key_of("parent"), key_of("given"),
                     row.bytes(8), not_among_given(key_of("child"), key_of("other"), "other")),
         {sqlstate::kForeignKeyViolation,
          fmt::format(R"(update or delete {} on table "{}")", violates, row.bytes(5))},
         true,
         is_self});
  }

  const TargetTable& table_;
  const std::string& name_;
  const std::vector<std::string> key_;  // with the instance first, if the table has one
  bool arrive_as_given_ = false;
  // These are items of a FROM clause.
  std::string stored_;
  std::string given_;
  std::string completed_;  // the given rows, with the columns that are not replicated
  std::vector<Probe> probes_;
};

}  // namespace

std::vector<Probe> probes_of(const TargetTable& table) { return ProbeMaker(table).make(); }

}  // namespace pgsink
