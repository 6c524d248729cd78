// Inserts a run of ascending entries at the end of a leaf, under one lock and one WAL record.
// PostgreSQL's own insert takes every other entry, and so makes every split.
#include "store/server/shim/tree.h"

#include "access/genam.h"
#include "access/generic_xlog.h"
#include "access/nbtree.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "store/server/shim/pages.h"

enum { SHORTEST_RUN = 16 };

// Without the row's place, as in a check of uniqueness.
static BTScanInsert search_key(Relation index, IndexTuple entry) {
  BTScanInsert key = _bt_mkscankey(index, entry);
  key->scantid = NULL;
  return key;
}

static Buffer lock_leaf(Relation index, Relation table, BTScanInsert key) {
  Buffer leaf = InvalidBuffer;
#if PG_VERSION_NUM >= 170000
  _bt_search(index, table, key, &leaf, BT_WRITE);
#elif PG_VERSION_NUM >= 160000
  _bt_search(index, table, key, &leaf, BT_WRITE, NULL);
#else
  _bt_search(index, key, &leaf, BT_WRITE, NULL);
#endif
  return leaf;
}

// Keys above a leaf's last entry and below its high key belong there, and can be nowhere else.
static bool lie_at_end(Relation index, Page leaf, BTScanInsert lowest, BTScanInsert highest) {
  const OffsetNumber last = PageGetMaxOffsetNumber(leaf);
  BTPageOpaque facts = BTPageGetOpaque(leaf);
  return last >= P_FIRSTDATAKEY(facts) && _bt_compare(index, lowest, leaf, last) > 0 &&
         (P_RIGHTMOST(facts) || _bt_compare(index, highest, leaf, P_HIKEY) < 0);
}

static size_t fill_leaf(Relation index, Buffer leaf, IndexTuple* run, size_t count) {
  CheckForSerializableConflictIn(index, NULL, BufferGetBlockNumber(leaf));
  GenericXLogState* change = GenericXLogStart(index);
  // That check would stop recovery over a B-tree's hint bits, unless it has the whole page.
  const int flags = wal_consistency_checking[RM_GENERIC_ID] ? GENERIC_XLOG_FULL_IMAGE : 0;
  Page page = GenericXLogRegisterBuffer(change, leaf, flags);
  size_t added = 0;
  for (; added < count; ++added) {
    const Size size = IndexTupleSize(run[added]);
    if (size > LARGEST_ENTRY || PageGetFreeSpace(page) < size) break;
    memcpy(pgsink_add_item(page, size), run[added], size);
  }
  GenericXLogFinish(change);
  return added;
}

static void insert_one(Relation index, Relation table, const Entries* entries, size_t n) {
  bool nulls[INDEX_MAX_KEYS] = {false};
  CHECK_FOR_INTERRUPTS();
  index_insert(index, pgsink_entry(entries, n), nulls, &entries->places[n], table, UNIQUE_CHECK_YES,
               false, NULL);
}

static void insert_run(Relation index, Relation table, const Entries* entries, size_t first,
                       size_t count) {
  IndexTuple* run = palloc(sizeof(IndexTuple) * count);
  for (size_t n = 0; n < count; ++n) run[n] = pgsink_form_entry(index, entries, first + n);
  BTScanInsert highest = search_key(index, run[count - 1]);
  size_t done = 0;
  while (done < count) {
    BTScanInsert lowest = search_key(index, run[done]);
    const Buffer leaf = lock_leaf(index, table, lowest);
    const bool at_end =
        lowest->heapkeyspace && lie_at_end(index, BufferGetPage(leaf), lowest, highest);
    if (at_end) done += fill_leaf(index, leaf, run + done, count - done);
    _bt_relbuf(index, leaf);
    pfree(lowest);
    // Among other entries, a split may soon give the run a leaf of its own.
    const size_t singly = Min(count, done + (at_end ? 1 : SHORTEST_RUN));
    for (; done < singly; ++done) insert_one(index, table, entries, first + done);
  }
}

void pgsink_insert_entries(Relation index, Relation table, const Entries* entries) {
  for (size_t n = 0; n < entries->count;) {
    const size_t run = pgsink_ascending_run(index, entries, n);
    if (run >= SHORTEST_RUN) insert_run(index, table, entries, n, run);
    for (size_t i = 0; run < SHORTEST_RUN && i < run; ++i) insert_one(index, table, entries, n + i);
    n += run;
  }
}
