libbroker_la_SOURCES += \
	broker/quorum/quorum.h
