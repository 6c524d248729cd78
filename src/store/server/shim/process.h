#pragma once

// Fills in pgsink_process. Call it when the library is loaded.
void pgsink_describe_process(void);
