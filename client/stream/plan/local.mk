libstream_la_SOURCES += \
	client/stream/plan/layout.c \
	client/stream/plan/layout.h \
	client/stream/plan/phrase.c \
	client/stream/plan/phrase.h \
	client/stream/plan/pipeline.c \
	client/stream/plan/plan.h \
	client/stream/plan/seal.c \
	client/stream/plan/vertex.c
