libstream_la_SOURCES += \
	client/stream/data/builder.c \
	client/stream/data/builder.h \
	client/stream/data/row_codec.c \
	client/stream/data/row_codec.h \
	client/stream/data/rows.c \
	client/stream/data/rows.h
