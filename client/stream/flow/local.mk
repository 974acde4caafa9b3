libstream_la_SOURCES += \
	client/stream/flow/deliver.c \
	client/stream/flow/flow.c \
	client/stream/flow/flow.h \
	client/stream/flow/internal.h \
	client/stream/flow/memory.c \
	client/stream/flow/operator.h \
	client/stream/flow/reports.c \
	client/stream/flow/scope.c \
	client/stream/flow/scope.h \
	client/stream/flow/shuffle.c \
	client/stream/flow/user_row.c
