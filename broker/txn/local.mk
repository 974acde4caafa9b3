libbroker_la_SOURCES += \
	broker/txn/coordinator.c \
	broker/txn/coordinator.h \
	broker/txn/courier.c \
	broker/txn/courier.h \
	broker/txn/delivery.c \
	broker/txn/ids.c \
	broker/txn/marking.c \
	broker/txn/messages.def \
	broker/txn/metrics.c \
	broker/txn/metrics.h \
	broker/txn/records.c \
	broker/txn/state.c \
	broker/txn/state.h
