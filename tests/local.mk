EXTRA_DIST += tests/support

if HAVE_TESTING
include tests/unit/local.mk
include tests/sim/local.mk
else
check-local:
	@echo "The tests need Check and Jansson: install them and configure again." >&2; exit 1
endif

include tests/system/local.mk
include tests/interop/local.mk
include tests/rdkafka/local.mk
include tests/chaos/local.mk
include tests/fuzz/local.mk
include tests/bench/local.mk
