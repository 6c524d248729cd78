#pragma once

#include <optional>
#include <vector>

#include "plan/config.h"
#include "plan/reader.h"

// The pieces from which both the `config` option and a whole pgsink.yaml are read.
namespace pgsink {

std::optional<Named> read_name(const Setting& setting);
std::vector<Named> read_names(const Setting& setting);

// The keys that `defaults` and a table share, which fill `rules`.
std::vector<Setting::Field> rule_fields(Rules& rules);

// Reads `defaults` and `tables` from a document that may also have `other_sections`.
void read_document(const YamlNode& root, Kind kind, std::vector<Setting::Field> other_sections,
                   Config& config);

}  // namespace pgsink
