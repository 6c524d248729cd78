#pragma once

#include <string>
#include <string_view>

#include "plan/config.h"
#include "plan/settings.h"
#include "plan/yaml.h"

namespace pgsink {

// A whole pgsink.yaml as written: nothing in it is expanded yet.
struct ConfigFile {
  YamlNode document;  // without target.dsn
  Config config;
  Named source_dsn;
  Named source_files;
  Named target_dsn;
  std::string instance;
  Named wake;      // a path
  Options tuning;  // the rest of source, target and sync, as server options
};

// Throws on bad syntax. Other mistakes are in `config.findings`.
ConfigFile read_config_file(std::string_view yaml);

// The path that source.dsn names, with ${env:…} filled in. Throws where it names none.
std::string source_path(std::string_view dsn);

}  // namespace pgsink
