#pragma once

#include <sqlite3.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

// A file for one input of a fuzzer of SQLite's formats. Random bytes would seldom get past a
// header, so the input is a list of edits to a sound file.
class ScratchFile {
 public:
  // Runs the script on a new database, and returns the file whose name ends in `suffix`.
  static std::string made_by(const char* script, const std::string& suffix = "") {
    const ScratchFile file("");
    sqlite3* db = nullptr;
    sqlite3_open(file.path.c_str(), &db);
    if (sqlite3_exec(db, script, nullptr, nullptr, nullptr) != SQLITE_OK) std::abort();
    std::ostringstream bytes;
    bytes << std::ifstream(file.path + suffix).rdbuf();
    sqlite3_close(db);
    return bytes.str();
  }

  // Each edit is a place and the byte to put there, of which one value cuts the file instead.
  explicit ScratchFile(std::string bytes, const uint8_t* edits = nullptr, size_t size = 0) {
    for (size_t at = 0; at + 3 <= size && !bytes.empty(); at += 3) {
      const size_t place = (size_t{edits[at]} << 8 | edits[at + 1]) % bytes.size();
      bytes[place] = static_cast<char>(edits[at + 2]);
      if (edits[at + 2] == 0xaa) bytes.resize(place);
    }
    std::ofstream(path) << bytes;
  }
  ~ScratchFile() { unlink(path.c_str()); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  const std::string path =
      std::filesystem::temp_directory_path() / ("pgsink-fuzz-" + std::to_string(getpid()));
};
