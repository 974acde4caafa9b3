streaminclude_HEADERS += client/include/leat/stream/connect.h
libstream_la_SOURCES += \
	client/stream/connect/callback_source.c \
	client/stream/connect/file_list.c \
	client/stream/connect/file_list.h \
	client/stream/connect/file_set.c \
	client/stream/connect/file_set.h \
	client/stream/connect/file_sink.c \
	client/stream/connect/file_sink.h \
	client/stream/connect/file_source.c \
	client/stream/connect/input_file.c \
	client/stream/connect/input_file.h \
	client/stream/connect/outbox.c \
	client/stream/connect/outbox.h \
	client/stream/connect/part_writer.c \
	client/stream/connect/part_writer.h \
	client/stream/connect/quiet.h \
	client/stream/connect/socket_source.c \
	client/stream/connect/store_sink.c \
	client/stream/connect/text_input.c \
	client/stream/connect/text_input.h
