// A PostgreSQL 18 built on an old glibc, such as conda's, includes this header. Since 2.26, glibc
// has its contents in <locale.h> instead.
#include <locale.h>
