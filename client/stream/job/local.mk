libstream_la_SOURCES += \
	client/stream/job/archivist.c client/stream/job/archivist.h \
	client/stream/job/chunk.c client/stream/job/chunk.h \
	client/stream/job/courier.c client/stream/job/courier.h \
	client/stream/job/crew.c client/stream/job/crew.h \
	client/stream/job/crew_define.c \
	client/stream/job/crew_private.h \
	client/stream/job/crew_seat.c \
	client/stream/job/crew_upkeep.c \
	client/stream/job/crew_work.c \
	client/stream/job/dealing.c client/stream/job/dealing.h \
	client/stream/job/entry.c client/stream/job/entry.h \
	client/stream/job/exchange.c client/stream/job/exchange.h \
	client/stream/job/fields.c client/stream/job/fields.h \
	client/stream/job/fragment.c client/stream/job/fragment.h \
	client/stream/job/inlet.c client/stream/job/inlet.h \
	client/stream/job/inlet_roster.c \
	client/stream/job/inquiry.c client/stream/job/inquiry.h \
	client/stream/job/inquiry_forms.c \
	client/stream/job/job.c \
	client/stream/job/journal.c client/stream/job/journal.h \
	client/stream/job/ledger.c client/stream/job/ledger.h \
	client/stream/job/logbook.c client/stream/job/logbook.h \
	client/stream/job/lookout.c client/stream/job/lookout.h \
	client/stream/job/names.c client/stream/job/names.h \
	client/stream/job/note.c \
	client/stream/job/on_loop.c client/stream/job/on_loop.h \
	client/stream/job/posting.h \
	client/stream/job/record_queue.c client/stream/job/record_queue.h \
	client/stream/job/replayer.c client/stream/job/replayer.h \
	client/stream/job/restarts.c client/stream/job/restarts.h \
	client/stream/job/restorer.c client/stream/job/restorer.h \
	client/stream/job/rewrite.c client/stream/job/rewrite.h \
	client/stream/job/scanner.c client/stream/job/scanner.h \
	client/stream/job/sealer.c client/stream/job/sealer.h \
	client/stream/job/shelf.c client/stream/job/shelf.h \
	client/stream/job/site.h \
	client/stream/job/stint.c client/stream/job/stint.h \
	client/stream/job/stint_commit.c \
	client/stream/job/stint_private.h \
	client/stream/job/stint_recover.c \
	client/stream/job/stint_run.c \
	client/stream/job/stint_status.c \
	client/stream/job/trimmer.c client/stream/job/trimmer.h \
	client/stream/job/tuning.c client/stream/job/tuning.h \
	client/stream/job/watch.h
