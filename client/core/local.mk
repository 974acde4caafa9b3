libclient_la_SOURCES += \
	client/core/call.c \
	client/core/call.h \
	client/core/client.c \
	client/core/client.h \
	client/core/link.c \
	client/core/link.h \
	client/core/links.c \
	client/core/lookup.c \
	client/core/lookup.h \
	client/core/metadata.c \
	client/core/metadata.h \
	client/core/nodes.c \
	client/core/offsets.c \
	client/core/offsets.h \
	client/core/options.c \
	client/core/options.h \
	client/core/progress.h \
	client/core/properties.c \
	client/core/result.c \
	client/core/result.h \
	client/core/scouts.c \
	client/core/scouts.h \
	client/core/topic_name.c \
	client/core/topic_name.h \
	client/core/wait.c \
	client/core/wait.h
