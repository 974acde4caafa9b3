libbroker_la_SOURCES += \
	broker/peer/frame.c \
	broker/peer/frame.h \
	broker/peer/peers.h
