libclient_la_SOURCES += \
	client/consumer/aborted.c \
	client/consumer/aborted.h \
	client/consumer/assignment.c \
	client/consumer/assignor.c \
	client/consumer/assignor.h \
	client/consumer/commit.c \
	client/consumer/consumer.c \
	client/consumer/consumer.h \
	client/consumer/control.c \
	client/consumer/coordinator.c \
	client/consumer/feed.c \
	client/consumer/feed.h \
	client/consumer/fetcher.c \
	client/consumer/insider.c client/consumer/insider.h \
	client/consumer/leader.c \
	client/consumer/member.c \
	client/consumer/placer.c \
	client/consumer/progress.c \
	client/consumer/progress.h \
	client/consumer/receive.c \
	client/consumer/roll.c \
	client/consumer/roll.h \
	client/consumer/source.c
