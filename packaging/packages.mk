.PHONY: dist deb test-packages

DIST_NAME = pgsink-$(RELEASE)
# Where the archive and the package go.
PACKAGE_DIR ?= $(BUILD)

# The PGXN archive: the last commit, without uncommitted changes.
dist:
	@mkdir -p '$(PACKAGE_DIR)'
	git archive --prefix=$(DIST_NAME)/ -o '$(PACKAGE_DIR)/$(DIST_NAME).zip' HEAD

DEB_ROOT = $(abspath $(BUILD))/deb/debian/tmp

deb: all
	rm -rf '$(BUILD)/deb'
	umask 022 && $(MAKE) --no-print-directory install DESTDIR='$(DEB_ROOT)' CLI_DIR='$(bindir)'
	packaging/build-deb.sh '$(DEB_ROOT)' $(MAJORVERSION) $(RELEASE) '$(bindir)' '$(PACKAGE_DIR)'

# Also builds the archive and a clone from nothing, which takes too long for `make test`.
test-packages:
	PGSINK_BUILD_AFRESH=1 $(MAKE) scenario TESTS='test/scenario/test_packages.py -n0'
