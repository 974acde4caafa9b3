streaminclude_HEADERS += client/include/leat/stream/join.h
libstream_la_SOURCES += \
	client/stream/join/interval_join.c \
	client/stream/join/join_plan.c \
	client/stream/join/join_plan.h \
	client/stream/join/joiner.c \
	client/stream/join/joiner.h \
	client/stream/join/row_buffer.c \
	client/stream/join/row_buffer.h \
	client/stream/join/table.c \
	client/stream/join/table.h \
	client/stream/join/table_join.c \
	client/stream/join/temporal_join.c \
	client/stream/join/window_join.c
