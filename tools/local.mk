EXTRA_DIST += tools/bench tools/bootstrap tools/check tools/common.sh tools/layers.py tools/peers tools/quickstart

include tools/cli/local.mk
include tools/gateway/local.mk
include tools/mirror/local.mk
