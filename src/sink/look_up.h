#pragma once

#include "sink/table_rows.h"

namespace pgsink {

// Does TableRows::look_up, by the cheapest way that the order of the keys allows.
void look_up_rows(const TargetTable& table, const Rows& rows, Picks picks,
                  const TableRows::Found& receiver, bool are_neighbours);

// Asks for each row by its key, and does not wait; see Store::send().
void send_look_up(const TargetTable& table, const Rows& rows, Picks picks,
                  TableRows::Found receiver);

// Throws unless a query's row has a value of this type in that column.
void require_type(RowView stored, size_t column, const ColumnType& type);

// The plan's columns, quoted and separated by commas.
std::string column_list(const TablePlan& plan);

}  // namespace pgsink
