libstream_la_SOURCES += \
	client/stream/state/entries.c \
	client/stream/state/entry_pool.c \
	client/stream/state/entry_pool.h \
	client/stream/state/internal.h \
	client/stream/state/snapshot.c \
	client/stream/state/snapshot.h \
	client/stream/state/sorted.c \
	client/stream/state/sorted.h \
	client/stream/state/state.c \
	client/stream/state/state.h \
	client/stream/state/timers.c \
	client/stream/state/timers.h
