libstream_la_SOURCES += \
	client/stream/job/chunk.c client/stream/job/chunk.h \
	client/stream/job/entry.c client/stream/job/entry.h \
	client/stream/job/fields.c client/stream/job/fields.h \
	client/stream/job/fragment.c client/stream/job/fragment.h \
	client/stream/job/ledger.c client/stream/job/ledger.h \
	client/stream/job/names.c client/stream/job/names.h \
	client/stream/job/note.c \
	client/stream/job/on_loop.h \
	client/stream/job/watch.h
