libstream_la_SOURCES += \
	client/stream/io/advice.c \
	client/stream/io/advice.h \
	client/stream/io/decoder.c \
	client/stream/io/decoder.h \
	client/stream/io/encoder.c \
	client/stream/io/encoder.h \
	client/stream/io/sinks.c \
	client/stream/io/source.c \
	client/stream/io/source.h \
	client/stream/io/source_plan.c \
	client/stream/io/topic_sink.c
