#pragma once

#include <stdbool.h>

// The core's interrupt probe: whether the statement must end. Any thread may call it. On the main
// one it also serves what needs no unwinding, such as the barrier that DROP DATABASE waits for.
bool pgsink_interrupt_pending(void);
