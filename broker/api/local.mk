libbroker_la_SOURCES +=

# Groups.
libbroker_la_SOURCES += \
	broker/api/find_coordinator.c \
	broker/api/group_admin.c \
	broker/api/group_members.c \
	broker/api/offset_commit.c \
	broker/api/offset_fetch.c
