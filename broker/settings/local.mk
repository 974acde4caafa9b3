libbroker_la_SOURCES += \
	broker/settings.h \
	broker/settings/broker_table.c \
	broker/settings/describe.c \
	broker/settings/describe.h \
	broker/settings/foreign.c \
	broker/settings/foreign.h \
	broker/settings/foreign_names.def \
	broker/settings/listeners.c \
	broker/settings/listeners.h \
	broker/settings/live.c \
	broker/settings/live.h \
	broker/settings/peer_addresses.c \
	broker/settings/peer_addresses.h \
	broker/settings/setting.c \
	broker/settings/setting.h \
	broker/settings/settings.c \
	broker/settings/topic.c \
	broker/settings/topic.h \
	broker/settings/topic_table.c
