libclient_la_SOURCES += \
	client/admin/admin.c \
	client/admin/admin.h \
	client/admin/configs.c \
	client/admin/groups.c \
	client/admin/records.c \
	client/admin/topics.c
