libstream_la_SOURCES += \
	client/stream/run/control.c \
	client/stream/run/control.h \
	client/stream/run/driver.c \
	client/stream/run/driver.h \
	client/stream/run/driver_tasks.c \
	client/stream/run/run.c \
	client/stream/run/runtimes.h
