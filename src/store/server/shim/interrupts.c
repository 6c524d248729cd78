// What a backend must answer while SQLite runs a long query on its thread.
#include "store/server/shim/shim.h"

#include <unistd.h>

#include "miscadmin.h"
#include "storage/procsignal.h"
#include "tcop/tcopprot.h"
#include "utils/timeout.h"

#include "store/server/shim/interrupts.h"

// Declared in libpq/libpq.h, which would need the headers of Kerberos and OpenSSL.
extern bool pq_check_connection(void);

// As in ProcessInterrupts, which cannot be called here: it may end the process beneath SQLite.
static void serve_requests(void) {
  if (ProcSignalBarrierPending) ProcessProcSignalBarrier();
  if (!CheckClientConnectionPending) return;
  CheckClientConnectionPending = false;
  if (client_connection_check_interval <= 0) return;
  if (pq_check_connection()) {
    enable_timeout_after(CLIENT_CONNECTION_CHECK_TIMEOUT, client_connection_check_interval);
  } else {
    ClientConnectionLost = true;
  }
}

static bool try_serving_requests(void) { RETURN_CAUGHT(serve_requests()); }

bool pgsink_interrupt_pending(void) {
  if ((ProcSignalBarrierPending || CheckClientConnectionPending) && gettid() == MyProcPid &&
      INTERRUPTS_CAN_BE_PROCESSED() && !try_serving_requests()) {
    return true;
  }
#if PG_VERSION_NUM >= 170000
  if (TransactionTimeoutPending) return true;
#endif
  return QueryCancelPending || ProcDiePending || ClientConnectionLost;
}
