#include "../unit/records_in_memory.h"
#include "base/error.h"
#include "scratch_file.h"
#include "source/sqlite/pages/page_finder.h"

namespace {

using namespace pgsink;

constexpr const char* kScript =
    "PRAGMA page_size = 512; CREATE TABLE a (k TEXT, v); CREATE TABLE b (k PRIMARY KEY, v)"
    " WITHOUT ROWID; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 60)"
    " INSERT INTO a SELECT 'k' || i, zeroblob(iif(i % 20, 20, 1200)) FROM n;"
    " INSERT INTO b SELECT * FROM a";

void walk(const ScratchFile& file, RecordStore& records, MappedTree& mapped) {
  PageCache pages;
  pages.use(FileImage::open(file.path, Protection::None));
  PageSet written;
  for (PageNumber page = 1; page <= pages.image().page_count(); page += 2) written.insert(page);
  const auto root = static_cast<PageNumber>(mapped.address.id);
  const auto finder =
      page_finder(pages, records, {mapped, root, {{0}}, mark_trees(records, written)[root]});
  while (!finder->next_rows().empty()) {
  }
  finder->finish();
}

}  // namespace

// A walk of a damaged file, and of the sound one after it, ends or gives an error.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string kSound = ScratchFile::made_by(kScript);
  const bool is_index = size % 2 == 0;
  RecordsInMemory records;
  MappedTree mapped{{"t", is_index ? 3U : 2U, 0, is_index}};
  try {
    walk(ScratchFile(kSound, data, size), records, mapped);
    walk(ScratchFile(kSound), records, mapped);
  } catch (const Error&) {
  }
  return 0;
}
