libbroker_la_SOURCES += \
	broker/peer/admission.c \
	broker/peer/admission.h \
	broker/peer/complaints.c \
	broker/peer/complaints.h \
	broker/peer/frame.c \
	broker/peer/frame.h \
	broker/peer/greeter.c \
	broker/peer/greeter.h \
	broker/peer/handshake.c \
	broker/peer/internal.h \
	broker/peer/messages.c \
	broker/peer/messages.def \
	broker/peer/messages.h \
	broker/peer/peer.c \
	broker/peer/peers.c \
	broker/peer/peers.h \
	broker/peer/session.c \
	broker/peer/verdict.c
