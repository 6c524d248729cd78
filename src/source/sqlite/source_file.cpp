#include "source/sqlite/source_file.h"

#include "source/sqlite/reflect.h"

namespace pgsink {

bool SourceFile::open(Protection protection) {
  close();
  protection_ = protection;
  const bool has_same_schema = snapshot_ != nullptr && snapshot_->renew(protection, patience_);
  if (snapshot_ == nullptr)
    snapshot_ = std::make_unique<Snapshot>(settings_.database, protection, patience_);
  if (!settings_.databases.empty() && !snapshot_->image().was_opened_at(settings_.database)) {
    throw Error(sqlstate::kNotInPrerequisiteState,
                "\"" + settings_.database + "\" was moved, or replaced by a symbolic link",
                "The next pass looks again. A wildcard follows no link.");
  }
  if (snapshot_->image().locks() != nullptr) watchdog_.emplace(snapshot_->shared_image());
  if (has_same_schema) return true;

  SourceTrees trees(*snapshot_);
  std::shared_ptr<const SourceSchema> schema = reflect(*snapshot_);
  snapshot_->require_intact();
  if (schema_ != nullptr && trees == trees_) return true;
  plan_ = declared_plan_ = make_plan(settings_, *schema);
  schema_ = std::move(schema);
  trees_ = std::move(trees);
  return false;
}

void SourceFile::protect() {
  if (protection_ == Protection::None && !open(Protection::LongRead)) {
    throw SourceChanged(settings_.database);
  }
}

// A background comparison may keep the image after the pass, when no watchdog guards its locks.
void SourceFile::release_locks() {
  if (!watchdog_) return;
  watchdog_.reset();
  snapshot_->image().locks()->release();
}

void SourceFile::close() {
  release_locks();
  if (snapshot_ != nullptr) snapshot_->close();
}

void SourceFile::discard() {
  release_locks();
  snapshot_.reset();
}

}  // namespace pgsink
