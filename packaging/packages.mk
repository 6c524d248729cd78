.PHONY: dist deb test-packages

DIST_NAME = pgsink-$(RELEASE)
# Where the archive and the packages go.
PACKAGE_DIR ?= $(BUILD)

# The PGXN archive: the last commit, without uncommitted changes.
dist:
	@mkdir -p '$(PACKAGE_DIR)'
	git archive --prefix=$(DIST_NAME)/ -o '$(PACKAGE_DIR)/$(DIST_NAME).zip' HEAD

DEB_ROOT = $(abspath $(BUILD))/deb/debian/tmp

deb: all
	rm -rf '$(BUILD)/deb'
	umask 022 && $(MAKE) --no-print-directory install DESTDIR='$(DEB_ROOT)' CLI_DIR=/usr/bin
	packaging/build-deb.sh '$(DEB_ROOT)' $(MAJORVERSION) $(RELEASE) '$(PACKAGE_DIR)'

# Also builds the archive and a clone from nothing, which takes too long for `make test`.
test-packages:
	PGSINK_BUILD_AFRESH=1 $(MAKE) scenario TESTS='test/scenario/test_packages.py -n0'

# Release 1.0 for the upgrade test, built from git's history for the same PostgreSQL. Without
# optimization, and with the common headers compiled once, this takes a fraction of the time.
RELEASE_1_0 = e884ff9
OLD_TREE = $(BUILD)/release-1.0
COMMON_HEADERS = algorithm chrono fmt/format.h functional map memory optional span string vector

$(OLD_TREE)/Makefile:
	mkdir -p $(@D)
	git archive $(RELEASE_1_0) | tar -x -C $(@D)
	printf '#include <%s>\n' $(COMMON_HEADERS) >$(@D)/common.h
	$(CXX) $(CORE_FLAGS) -O0 $(@D)/common.h

.PHONY: release-1.0
release-1.0: $(OLD_TREE)/Makefile
	$(MAKE) -C $(OLD_TREE) pgsink.so BUILD=build OPTIMIZE='-O0 -include common.h' WERROR=
