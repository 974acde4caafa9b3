libbroker_la_SOURCES += \
	broker/cluster/assignment.h \
	broker/cluster/catalog.c \
	broker/cluster/catalog.h \
	broker/cluster/controller.c \
	broker/cluster/controller.h \
	broker/cluster/entries.def \
	broker/cluster/entry.c \
	broker/cluster/entry.h \
	broker/cluster/entry_types.def \
	broker/cluster/member.h \
	broker/cluster/metadata.c \
	broker/cluster/metadata.h \
	broker/cluster/placement.c \
	broker/cluster/placement.h \
	broker/cluster/proposal.c \
	broker/cluster/proposal.h \
	broker/cluster/recovery.c \
	broker/cluster/recovery.h \
	broker/cluster/topic_name.c \
	broker/cluster/topic_name.h \
	broker/cluster/vote.c \
	broker/cluster/vote.h
