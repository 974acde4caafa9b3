pkginclude_HEADERS += common/include/leat/types.h

include common/base/local.mk
include common/net/local.mk
include common/wire/local.mk
