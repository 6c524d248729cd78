#include "source/sqlite/pages/btree_page.h"

#include <cstdlib>
#include <vector>

// Whatever a page holds: an error, or cells and values that lie within it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<char> bytes(data, data + size);
  if (size < 512) bytes.resize(512);
  const std::string_view input(bytes.data(), bytes.size());
  std::vector<pgsink::RawValue> values;
  try {
    const pgsink::BtreePage page(input);
    for (size_t index = 0; index < page.cell_count(); ++index) {
      const std::string_view record = page.cell(index).local;
      if (record.begin() < input.begin() || record.end() > input.end()) std::abort();
      pgsink::decode_record(record, index + 1, values);
      for (const pgsink::RawValue& value : values) {
        if (!value.bytes.empty() && value.bytes.end() > record.end()) std::abort();
      }
    }
  } catch (const pgsink::MalformedPage&) {
  }
  return 0;
}
