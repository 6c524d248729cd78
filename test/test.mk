# Tests, lint, demo and benchmarks. test/README.md describes each goal.

# Debian's Python, which sees Debian's packages.
TEST_PYTHON ?= /usr/bin/python3
RUN_PYTHON = PYTHONPATH=test PG_CONFIG='$(PG_CONFIG)' BUILD='$(BUILD)' $(TEST_PYTHON)
PACKAGES = PG_CONFIG='$(PG_CONFIG)' test/packages.sh
JOBS ?= $(shell nproc)
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
REPORTS = $(BUILD)/reports
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test unit unit-sanitized scenario scratch demo bench fuzz run-fuzzers lint lint-quick

# A failure in one part does not hide the others: the summary gives the exit status.
test:
	@$(PACKAGES)
	@$(SUBMAKE) all $(BUILD)/unit_tests $(BUILD)/direct_call
	@rm -f $(REPORTS)/unit.xml $(REPORTS)/scenario.xml
	-@$(SUBMAKE) unit
	-@$(SUBMAKE) scenario
	@$(TEST_PYTHON) test/harness/summary.py $(REPORTS)/unit.xml $(REPORTS)/scenario.xml

# Scenario tests mostly wait, so there are more workers than cores.
scenario: all $(BUILD)/direct_call
	$(RUN_PYTHON) -m pytest -q -n $$(($(JOBS) + 1)) --junitxml=$(REPORTS)/scenario.xml \
		$(or $(TESTS),test/scenario)

$(BUILD)/direct_call: $(BUILD)/test/scenario/direct_call.o \
		$(addprefix $(BUILD)/src/cli/,connection.o direct_way.o output.o progress_bar.o signals.o) \
		$(BUILD)/libpgsink.a
	$(CXX) $^ $(CORE_LIBS) -o $@

scratch: all
	@$(RUN_PYTHON) -m harness

UNIT_OBJS = $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard test/unit/*.cpp))

# Optimizing GoogleTest's macros takes longer than running them.
$(BUILD)/test/unit/%.o: test/unit/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(CORE_FLAGS) $(OPTIMIZE) -O0 -MMD -MP -c $< -o $@

$(BUILD)/unit_tests: $(UNIT_OBJS) $(BUILD)/libpgsink.a
	$(CXX) $(OPTIMIZE) $^ -lgmock_main -lgmock -lgtest $(CORE_LIBS) -o $@

unit: $(BUILD)/unit_tests
	$< --gtest_brief=1 --gtest_output=xml:$(REPORTS)/unit.xml

# The code that parses other programs' bytes, or shares memory between threads. These objects come
# before the archive, and so stand in for its own.
SANITIZED_OBJS = $(patsubst %.cpp,$(BUILD)/sanitized/%.o,$(wildcard $(addprefix src/,\
	base/*.cpp values/*.cpp rows/*.cpp source/sqlite/file/*.cpp source/sqlite/pages/*.cpp \
	source/sqlite/row_reader.cpp source/postgres/pgoutput.cpp sink/record_cache.cpp)))

$(BUILD)/sanitized/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CORE_FLAGS) -O0 -g1 -D_GLIBCXX_ASSERTIONS $(SANITIZE) -MMD -MP -c $< -o $@

$(BUILD)/sanitized/unit_tests: $(SANITIZED_OBJS) $(UNIT_OBJS) $(BUILD)/libpgsink.a
	$(CXX) $(SANITIZE) $^ -lgmock_main -lgmock -lgtest $(CORE_LIBS) -o $@

unit-sanitized:
	@$(SUBMAKE) $(BUILD)/sanitized/unit_tests
	$(BUILD)/sanitized/unit_tests --gtest_brief=1 --gtest_output=xml:$(REPORTS)/sanitized.xml

FUZZ_SECONDS ?= 30
FUZZERS = $(patsubst test/fuzz/%.cpp,$(BUILD)/%_fuzzer,$(wildcard test/fuzz/*.cpp))

fuzz:
	@$(PACKAGES) clang libclang-rt-dev
	@$(SUBMAKE) run-fuzzers BUILD=$(BUILD)/fuzz CXX=clang++ \
		OPTIMIZE='-O1 -g1 -fsanitize=fuzzer-no-link $(SANITIZE)'

$(FUZZERS): $(BUILD)/%_fuzzer: $(BUILD)/test/fuzz/%.o $(BUILD)/libpgsink.a
	$(CXX) $(OPTIMIZE) -fsanitize=fuzzer $^ $(CORE_LIBS) -o $@

run-fuzzers: $(FUZZERS:%=%.run)

# test/fuzz/NAME.dict and the seeds in test/fuzz/NAME/ are optional.
$(BUILD)/%_fuzzer.run: $(BUILD)/%_fuzzer
	@mkdir -p $<.corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$<. $(addprefix -dict=,$(wildcard test/fuzz/$*.dict)) \
		$<.corpus $(wildcard test/fuzz/$*/)

# In a tree that has never been built, the demo skips the optimizer and compiles each folder as one
# file. Its objects stay apart, so a later `make` builds the real ones and links the library again.
DEMO_BUILD = $(BUILD)/demo

demo:
	@$(PACKAGES) --demo
ifeq ($(wildcard $(BUILD)/src),)
	@echo "Building pgsink without optimization. Run make first to see its real speed."
	@$(SUBMAKE) -s pgsink.so BUILD=$(DEMO_BUILD) OPTIMIZE='-O0 -w' FOLDER_UNITS=yes
else
	@$(SUBMAKE) -s pgsink.so
endif
	@$(RUN_PYTHON) test/demo.py $(if $(DB),"$$DB")

# Most of a compiler's time goes to the headers, so the demo and clang-tidy read a folder's C++ files
# as one. Two files of a folder therefore cannot use one name, even in their anonymous namespaces.
.PRECIOUS: $(BUILD)/%/folder.cpp
$(BUILD)/%/folder.cpp: $(shell find src test/unit -name '*.cpp') $(BUILD)/src/run/reports.sql.inc
	@mkdir -p $(@D) && printf '#include "%s"\n' $(wildcard $*/*.cpp) >$@

$(BUILD)/%/folder.o: $(BUILD)/%/folder.cpp
	$(CXX) $(CORE_FLAGS) $(OPTIMIZE) -I. -I$(BUILD) -MMD -MP -c $< -o $@

BENCH_PROGRAMS = $(patsubst %.cpp,$(BUILD)/%,$(wildcard test/bench/*.cpp))

bench:
	@$(PACKAGES)
	@$(SUBMAKE) -s all $(BENCH_PROGRAMS)
	@$(RUN_PYTHON) -m bench $(BENCH)

$(BENCH_PROGRAMS): %: %.o $(BUILD)/libpgsink.a
	$(CXX) $^ $(CORE_LIBS) -o $@

LINTED = $(sort $(shell find src test -name '*.[ch]' -o -name '*.cpp'))
PRODUCT_PYTHON = $(shell git ls-files '*.py' ':!test')

TIDY_FOLDERS = $(sort $(dir $(filter src/%.cpp test/unit/%.cpp,$(LINTED))))
TIDY_FILES = $(filter-out %.h src/%.cpp test/unit/%,$(LINTED))

lint: lint-quick $(TIDY_FOLDERS:%=$(BUILD)/%folder.tidy) $(TIDY_FILES:%=$(BUILD)/%.tidy)

lint-quick:
	clang-format --dry-run -Werror $(LINTED)
	$(TEST_PYTHON) -m flake8
	$(if $(PRODUCT_PYTHON),$(TEST_PYTHON) -m mypy --strict $(PRODUCT_PYTHON))

# One folder: make build/src/base/folder.tidy
TIDY_INPUTS = .clang-tidy $(filter %.h,$(LINTED))
TIDY = clang-tidy --quiet --config-file=.clang-tidy

$(BUILD)/%/folder.tidy: $(BUILD)/%/folder.cpp $(TIDY_INPUTS)
	@echo clang-tidy $*
	@$(TIDY) $< -- $(CORE_FLAGS) -I. -I$(BUILD) -fno-caret-diagnostics
	@touch $@

$(BUILD)/%.cpp.tidy: %.cpp $(TIDY_INPUTS)
	@echo clang-tidy $<
	@$(TIDY) $< -- $(CORE_FLAGS) -fno-caret-diagnostics
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.c.tidy: %.c $(TIDY_INPUTS)
	@echo clang-tidy $<
	@$(TIDY) $< -- -std=gnu11 -D_GNU_SOURCE -Isrc -fno-caret-diagnostics \
		-isystem $(shell $(PG_CONFIG) --includedir-server)
	@mkdir -p $(@D) && touch $@
