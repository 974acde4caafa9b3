streaminclude_HEADERS += \
	client/include/leat/stream/dataflow.h \
	client/include/leat/stream/driver.h \
	client/include/leat/stream/pipeline.h \
	client/include/leat/stream/row.h \
	client/include/leat/stream/run.h \
	client/include/leat/stream/sink.h \
	client/include/leat/stream/source.h

include client/stream/data/local.mk
include client/stream/plan/local.mk
include client/stream/state/local.mk
include client/stream/flow/local.mk
include client/stream/ops/local.mk
include client/stream/io/local.mk
include client/stream/run/local.mk
include client/stream/aggregate/local.mk
include client/stream/window/local.mk
include client/stream/keyed/local.mk
include client/stream/join/local.mk
include client/stream/pattern/local.mk
include client/stream/connect/local.mk
include client/stream/job/local.mk
include client/stream/manage/local.mk
