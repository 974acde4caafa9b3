# One non-recursive build. This file declares the products and how they depend on each other; each
# folder's local.mk adds its own files to them.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h \
	-I$(top_srcdir)/common/include -I$(top_srcdir)/client/include \
	$(EVENT_CFLAGS) $(COMPRESSION_CFLAGS) $(XXHASH_CFLAGS) $(ISAL_CFLAGS) $(TESTING_CFLAGS)
AM_CFLAGS = $(LEAT_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed -Wl,--gc-sections

# The layers. Nothing here is installed.
noinst_LTLIBRARIES = libcommon.la libstorage.la libbroker.la libclient.la libformat.la \
	libstream.la libgateway.la libcli.la
libcommon_la_SOURCES =
libstorage_la_SOURCES =
libbroker_la_SOURCES =
libclient_la_SOURCES =
libformat_la_SOURCES =
libstream_la_SOURCES =
libgateway_la_SOURCES =
libcli_la_SOURCES =

# What to link in order to use a layer.
COMMON_LIBS = libcommon.la $(EVENT_LIBS) $(COMPRESSION_LIBS) $(XXHASH_LIBS) $(ISAL_LIBS) -lm
STORAGE_LIBS = libstorage.la $(COMMON_LIBS)
BROKER_LIBS = libbroker.la $(STORAGE_LIBS)
CLIENT_LIBS = libclient.la $(COMMON_LIBS)
FORMAT_LIBS = libformat.la $(COMMON_LIBS)
STREAM_LIBS = libstream.la libformat.la $(CLIENT_LIBS)
ALL_LIBS = libcli.la libgateway.la libstream.la libformat.la libclient.la $(BROKER_LIBS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
pkginclude_HEADERS =
dist_man_MANS =
dist_doc_DATA = README
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = README.md .ci/run .clang-format .clang-tidy pyproject.toml

include common/local.mk
include storage/local.mk
include broker/local.mk
include client/local.mk
include tools/local.mk
include tests/local.mk
include docs/local.mk

# For tools/check.
.PHONY: check-programs print-cppflags
check-programs: $(check_PROGRAMS)
print-cppflags:
	@echo $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(CPPFLAGS)

# Folders in EXTRA_DIST are copied whole, with whatever Python has left in them.
dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +
