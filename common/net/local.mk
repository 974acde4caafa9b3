libcommon_la_SOURCES += \
	common/net/connection.h \
	common/net/event_loop.h \
	common/net/loop.h
