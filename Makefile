EXTENSION = pgsink
MODULE_big = pgsink
DATA = $(wildcard sql/pgsink--*.sql)
REGRESS = $(sort $(basename $(notdir $(wildcard expected/*.out))))
PG_CONFIG ?= pg_config
BUILD ?= build
# PGXS takes VERSION for the server's.
RELEASE := $(shell sed -n 's/^  "version": "\(.*\)",/\1/p' META.json)

SHIM_SOURCES = $(sort $(shell find src -name '*.c'))
CORE_SOURCES = $(filter-out src/cli/%,$(sort $(shell find src -name '*.cpp')))
CORE_OBJS = $(CORE_SOURCES:%.cpp=$(BUILD)/%.o)
ifdef FOLDER_UNITS
CORE_OBJS = $(patsubst %,$(BUILD)/%folder.o,$(sort $(dir $(CORE_SOURCES))))
endif
OBJS = $(SHIM_SOURCES:%.c=$(BUILD)/%.o) $(filter-out $(BUILD)/src/store/remote/%,$(CORE_OBJS))

# CI sets WERROR=-Werror.
WERROR ?=
OPTIMIZE ?= -O2 -g1
# The core is compiled without the server's include path, so it cannot call the server by accident.
CORE_FLAGS = -std=c++20 -Isrc -isystem $(shell $(PG_CONFIG) --includedir) -fPIC -pthread \
	-fvisibility=hidden -fno-plt -fstack-protector-strong -Wall -Wextra -Wshadow \
	-Wno-missing-field-initializers $(WERROR)
CORE_LIBS = -lsqlite3 -lsimdjson -lyaml-cpp -lfmt -llz4 -lxxhash -lcurl -lpq -lstdc++ -lm -pthread

PG_CPPFLAGS = -Isrc -idirafter packaging/include
PG_CFLAGS = -std=gnu11 -fno-plt -Wno-declaration-after-statement $(WERROR)
SHLIB_LINK = $(CORE_LIBS)
EXTRA_CLEAN = $(BUILD)

override with_llvm = no
# These goals install the server's headers themselves, so they must start without PGXS.
ifeq ($(filter test demo bench,$(MAKECMDGOALS)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
endif

# A PostgreSQL that was built elsewhere, such as conda's, names compilers that are not here,
# and a warning that only newer ones know.
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
endif
ifeq ($(shell command -v $(firstword $(CXX))),)
CXX = c++
endif

# Objects built for one server are of no use to another.
SERVER_STAMP = $(BUILD)/pg_config.txt
.PHONY: always
$(SERVER_STAMP): always
	@mkdir -p $(@D) && $(PG_CONFIG) | cmp -s - $@ || $(PG_CONFIG) >$@

$(BUILD)/%.o: %.c $(SERVER_STAMP)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CORE_FLAGS) $(OPTIMIZE) -MMD -MP -c $< -o $@

# The reports' SQL is compiled in as a string literal.
$(BUILD)/%.sql.inc: %.sql
	@mkdir -p $(@D) && { echo 'R"sql('; cat $<; echo ')sql"'; } >$@
$(BUILD)/src/run/reports.%: CORE_FLAGS += -I$(BUILD)
$(BUILD)/src/run/reports.o: $(BUILD)/src/run/reports.sql.inc

# Programs link the core as an archive, which leaves out the parts that need a server.
$(BUILD)/libpgsink.a: $(CORE_OBJS)
	rm -f $@ && ar rcs $@ $^

CLI_OBJS = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard src/cli/*.cpp))
# Debian and Red Hat keep PostgreSQL's programs off the PATH.
CLI_DIR ?= $(if $(filter /usr/lib/postgresql/% /usr/pgsql-%,$(bindir)),/usr/local/bin,$(bindir))

$(BUILD)/src/cli/%: CORE_FLAGS += -DPGSINK_VERSION='"$(RELEASE)"' \
	$(shell pkg-config --cflags cpp-httplib)
$(BUILD)/src/cli/%.o: OPTIMIZE = -O1
$(BUILD)/src/cli/main.o: META.json

$(BUILD)/pgsink: $(CLI_OBJS) $(BUILD)/libpgsink.a $(SERVER_STAMP)
	$(CXX) $(filter %.o %.a,$^) $(LDFLAGS) -Wl,--as-needed \
		$(shell pkg-config --libs cpp-httplib) $(CORE_LIBS) -o $@

.PHONY: install-cli uninstall-cli
all: $(BUILD)/pgsink
install: install-cli
uninstall: uninstall-cli

install-cli: $(BUILD)/pgsink
	install -D -m 755 $< '$(DESTDIR)$(CLI_DIR)/pgsink'

uninstall-cli:
	rm -f '$(DESTDIR)$(CLI_DIR)/pgsink'

include packaging/packages.mk
-include test/test.mk
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
