libbroker_la_SOURCES += \
	broker/replica/intake.c \
	broker/replica/intake.h \
	broker/replica/ledger.c \
	broker/replica/ledger.h \
	broker/replica/partition.c \
	broker/replica/partition.h \
	broker/replica/partition_private.h \
	broker/replica/producers.c \
	broker/replica/producers.h \
	broker/replica/replication.c \
	broker/replica/replication.h \
	broker/replica/watch.c
