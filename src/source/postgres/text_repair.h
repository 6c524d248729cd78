#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "rows/batch.h"
#include "sink/quarantine.h"
#include "source/postgres/capture.h"
#include "source/postgres/wire.h"

// A source in SQL_ASCII stores any bytes as text. Those that are not UTF-8 are repaired.
namespace pgsink::postgres {

// The text of that read, or a repaired copy in the arena. Invalid bytes become U+FFFD. In a key,
// where that could make two rows one, each byte 0xNN becomes the private character U+F7NN.
std::string_view valid_text(const CapturedTable& captured, size_t cell, std::string_view text,
                            Arena& arena);

// Keeps the original of each repaired row in the quarantine, for as long as the row needs repair.
// It does nothing for a source in another encoding.
class RepairLog {
 public:
  RepairLog(const CapturedTable& captured, const TargetTable& table, const Target& target)
      : captured_(captured), table_(table), target_(target) {}

  // `row` is the number that the change has in the batch which record() will get.
  void note(const Cells& cells, int64_t rowid, size_t row, Presence presence);
  // Once the batch has been written. In a stream, a later batch may change the same rows again.
  void record(const Batch& batch, bool is_stream);
  // After a read of the whole table, or a TRUNCATE: the rows that were not noted are gone.
  void forget_other_rows();

  // Rows whose entry is new or has changed.
  int64_t repaired() const { return repaired_; }

 private:
  struct Note {
    size_t row = 0;
    Presence presence = Presence::Selected;
    std::string problem;  // empty for a row that needs no entry
    std::string row_data;
    std::string hex_columns;
  };

  Quarantine& quarantine();
  std::string key_of(const Cells& cells, int64_t rowid) const;
  void describe(const Cells& cells, Note& note) const;

  const CapturedTable& captured_;
  const TargetTable& table_;
  const Target& target_;
  std::optional<Quarantine> quarantine_;
  std::unordered_map<std::string, Note> notes_;  // the last one for each key
  int64_t repaired_ = 0;
};

}  // namespace pgsink::postgres
