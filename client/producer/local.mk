libclient_la_SOURCES += \
	client/producer/lane.c \
	client/producer/lane.h \
	client/producer/parcel.c \
	client/producer/parcel.h \
	client/producer/partitioner.c \
	client/producer/partitioner.h \
	client/producer/pool.c \
	client/producer/pool.h \
	client/producer/producer.c \
	client/producer/producer.h \
	client/producer/send.c \
	client/producer/sender.c \
	client/producer/transact.c \
	client/producer/transaction.c \
	client/producer/transaction.h \
	client/producer/transaction_requests.c \
	client/producer/transaction_requests.h
