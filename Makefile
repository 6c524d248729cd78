EXTENSION = pgsink
MODULE_big = pgsink
DATA = $(wildcard sql/pgsink--*.sql)
REGRESS = $(sort $(basename $(notdir $(wildcard expected/*.out))))
PG_CONFIG ?= pg_config
BUILD ?= build

SHIM_SOURCES = $(wildcard src/shim/*.c)
CORE_SOURCES = $(filter-out src/cli/%,$(wildcard src/*/*.cpp))
CORE_OBJS = $(CORE_SOURCES:%.cpp=$(BUILD)/%.o)
OBJS = $(SHIM_SOURCES:%.c=$(BUILD)/%.o) $(CORE_OBJS)

# CI sets WERROR=-Werror.
WERROR ?=
OPTIMIZE ?= -O2 -g1
# The core is compiled without the server's include path, so it cannot call the server by accident.
CORE_FLAGS = -std=c++20 -Isrc -isystem $(shell $(PG_CONFIG) --includedir) -fPIC -pthread \
	-fvisibility=hidden -fstack-protector-strong -Wall -Wextra -Wshadow \
	-Wno-missing-field-initializers $(WERROR)
CORE_LIBS = -lsqlite3 -lsimdjson -lyaml-cpp -lfmt -llz4 -lxxhash -lcurl -lpq -lstdc++ -lm -pthread

PG_CPPFLAGS = -Isrc
PG_CFLAGS = -std=gnu11 -Wno-declaration-after-statement $(WERROR)
SHLIB_LINK = $(CORE_LIBS)
EXTRA_CLEAN = $(BUILD)

override with_llvm = no
# These goals install the server's headers themselves, so they must start without PGXS.
ifeq ($(filter test demo bench,$(MAKECMDGOALS)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CORE_FLAGS) $(OPTIMIZE) -MMD -MP -c $< -o $@

# Programs link the core as an archive, which leaves out the parts that need a server.
$(BUILD)/libpgsink.a: $(CORE_OBJS)
	rm -f $@ && ar rcs $@ $^

-include test/test.mk
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
