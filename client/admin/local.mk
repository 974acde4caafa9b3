libclient_la_SOURCES += \
	client/admin/admin.c \
	client/admin/admin.h \
	client/admin/configs.c \
	client/admin/groups.c \
	client/admin/health.c \
	client/admin/kafka_health.c \
	client/admin/moves.c \
	client/admin/nodes.c \
	client/admin/producers.c \
	client/admin/records.c \
	client/admin/topics.c \
	client/admin/tour.c \
	client/admin/tour.h \
	client/admin/transactions.c
