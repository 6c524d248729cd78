#pragma once

#include "sink/store.h"
#include "store/remote/pipeline.h"
#include "store/remote/tables.h"
#include "store/remote/types.h"

// Translates between the Store's statements and rows, which hold Datums, and the protocol's.
namespace pgsink::remote {

// The relation pgsink_rows becomes a WITH query over array parameters.
Request request_for(const SqlStatement& statement, Types& types);

// Makes a Request::on_result, which is empty if both arguments are.
std::function<void(pg_result*)> result_reader(const Tables& tables, Store::Receiver receiver,
                                              Store::Counted counted);

// The number in a command tag, such as "UPDATE 3".
uint64_t rows_affected(pg_result* result);

}  // namespace pgsink::remote
