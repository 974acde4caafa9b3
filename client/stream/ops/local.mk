libstream_la_SOURCES += \
	client/stream/ops/callbacks.c \
	client/stream/ops/loop.c \
	client/stream/ops/shapes.c
