libstream_la_SOURCES += \
	client/stream/run/control.c \
	client/stream/run/control.h \
	client/stream/run/driver.c \
	client/stream/run/driver.h \
	client/stream/run/driver_inputs.c \
	client/stream/run/driver_outputs.c \
	client/stream/run/driver_tasks.c \
	client/stream/run/local.c \
	client/stream/run/local_inboxes.c \
	client/stream/run/local_inboxes.h \
	client/stream/run/local_topics.c \
	client/stream/run/local_topics.h \
	client/stream/run/local_worker.c \
	client/stream/run/local_worker.h \
	client/stream/run/pacing.h \
	client/stream/run/run.c \
	client/stream/run/runtimes.h
