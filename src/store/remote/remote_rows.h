#pragma once

#include <memory>

#include "sink/table_rows.h"
#include "store/remote/session.h"

namespace pgsink::remote {

std::unique_ptr<TableRows> open_remote_rows(TargetTable& table, Session& session);

}  // namespace pgsink::remote
