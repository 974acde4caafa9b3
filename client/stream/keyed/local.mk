streaminclude_HEADERS += client/include/leat/stream/async.h client/include/leat/stream/keyed.h
libstream_la_SOURCES += \
	client/stream/keyed/async.c \
	client/stream/keyed/async.h \
	client/stream/keyed/async_plan.c \
	client/stream/keyed/calls.c \
	client/stream/keyed/declaration.c \
	client/stream/keyed/declaration.h \
	client/stream/keyed/look_up.c \
	client/stream/keyed/mailbox.c \
	client/stream/keyed/mailbox.h \
	client/stream/keyed/map_key.c \
	client/stream/keyed/map_key.h \
	client/stream/keyed/map_with_state.c \
	client/stream/keyed/process.c \
	client/stream/keyed/process.h \
	client/stream/keyed/process_plan.c \
	client/stream/keyed/store.c \
	client/stream/keyed/store.h \
	client/stream/keyed/upgrade.c
