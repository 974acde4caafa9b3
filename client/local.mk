# libleat, the one installed library. It exports what is marked LEAT_API, and tools/check compares
# that with client/libleat.symbols.
lib_LTLIBRARIES = libleat.la
libleat_la_SOURCES =
libleat_la_LIBADD = $(STREAM_LIBS)
libleat_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 \
	-Wl,--version-script=$(top_srcdir)/client/libleat.map
EXTRA_libleat_la_DEPENDENCIES = client/libleat.map
EXTRA_DIST += client/libleat.map client/libleat.symbols

pkginclude_HEADERS += client/include/leat/admin.h client/include/leat/leat.h \
	client/include/leat/stream.h
streamincludedir = $(pkgincludedir)/stream
streaminclude_HEADERS =

pkgconfigdir = $(libdir)/pkgconfig
nodist_pkgconfig_DATA = leat.pc

libclient_la_SOURCES += client/send_offsets.c

include client/core/local.mk
include client/producer/local.mk
include client/consumer/local.mk
include client/admin/local.mk
include client/format/local.mk
include client/stream/local.mk
include client/examples/local.mk
