#include "sink/locator_queue.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/bytes.h"
#include "rows/key.h"

namespace pgsink {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;

void require_file(bool works) {
  if (works) return;
  throw Error(sqlstate::kIoError,
              "cannot keep the keys of rejected rows in a temporary file: " +
                  std::generic_category().message(errno),
              "Make room in /tmp, or let the server write there, and run the pass again.");
}

std::vector<Locator> unpack(std::string_view chunk) {
  std::vector<Locator> locators;
  while (!chunk.empty()) {
    Locator& locator = locators.emplace_back(Locator{std::string(take_sized(chunk))});
    locator.collides = take_bytes<bool>(chunk);
    if (take_bytes<bool>(chunk)) locator.rowid = take_bytes<int64_t>(chunk);
  }
  std::ranges::sort(locators, [](const Locator& a, const Locator& b) {
    return a.rowid != b.rowid ? a.rowid < b.rowid : key_order(a.key, b.key);
  });
  const auto repeats = std::unique(
      locators.begin(), locators.end(),
      [](const Locator& a, const Locator& b) { return a.rowid == b.rowid && a.key == b.key; });
  locators.erase(repeats, locators.end());
  return locators;
}

}  // namespace

void LocatorQueue::push(const Locator& locator) {
  append_sized(latest_, locator.key);
  append_bytes(latest_, locator.collides);
  append_bytes(latest_, locator.rowid.has_value());
  if (locator.rowid) append_bytes(latest_, *locator.rowid);
  if (latest_.size() < kChunkBytes) return;

  if (file_ == nullptr) file_.reset(std::tmpfile());
  const size_t size = latest_.size();
  require_file(file_ != nullptr && std::fseek(file_.get(), 0, SEEK_END) == 0 &&
               std::fwrite(&size, sizeof size, 1, file_.get()) == 1 &&
               std::fwrite(latest_.data(), size, 1, file_.get()) == 1 &&
               std::fflush(file_.get()) == 0);
  latest_.clear();
}

void LocatorQueue::each_chunk(const std::function<void(std::vector<Locator>)>& receiver) const {
  if (file_ != nullptr) {
    require_file(std::fseek(file_.get(), 0, SEEK_SET) == 0);
    std::string chunk;
    for (size_t size = 0; std::fread(&size, sizeof size, 1, file_.get()) == 1;) {
      chunk.resize(size);
      require_file(std::fread(chunk.data(), size, 1, file_.get()) == 1);
      receiver(unpack(chunk));
    }
    require_file(std::ferror(file_.get()) == 0);
  }
  if (!latest_.empty()) receiver(unpack(latest_));
}

}  // namespace pgsink
