EXTRA_DIST +=

include tools/cli/local.mk
include tools/gateway/local.mk
