libbroker_la_SOURCES += \
	broker/group/coordinator.c \
	broker/group/coordinator.h \
	broker/group/groups.h \
	broker/group/join.c \
	broker/group/lag.c \
	broker/group/lag.h \
	broker/group/load.c \
	broker/group/membership.h \
	broker/group/offline.c \
	broker/group/offline.h \
	broker/group/offsets.c \
	broker/group/offsets.h \
	broker/group/pending.c \
	broker/group/pending.h \
	broker/group/rebalance.c \
	broker/group/records.c \
	broker/group/records.def \
	broker/group/records.h \
	broker/group/roster.c \
	broker/group/roster.h \
	broker/group/saved.c \
	broker/group/subscriptions.c \
	broker/group/sweep.c \
	broker/group/sync.c \
	broker/group/write.c \
	broker/group/write.h
