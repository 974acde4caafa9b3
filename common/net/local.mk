libcommon_la_SOURCES += \
	common/net/address.c \
	common/net/connection.c \
	common/net/connection.h \
	common/net/event_loop.c \
	common/net/event_loop.h \
	common/net/event_loop_internal.h \
	common/net/frame_reader.c \
	common/net/frame_reader.h \
	common/net/lookup.c \
	common/net/lookup.h \
	common/net/loop.c \
	common/net/loop.h \
	common/net/send_queue.c \
	common/net/send_queue.h \
	common/net/spares.c \
	common/net/spares.h \
	common/net/tcp_listener.c \
	common/net/tcp_stream.c
