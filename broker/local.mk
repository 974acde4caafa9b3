libbroker_la_SOURCES += \
	broker/broker.c \
	broker/broker.h \
	broker/janitor.c \
	broker/janitor.h \
	broker/node.h \
	broker/request.c \
	broker/request.h \
	broker/server.c \
	broker/server.h \
	broker/session.c \
	broker/session.h \
	broker/shard.c \
	broker/shard.h \
	broker/timekeeper.c \
	broker/timekeeper.h

include broker/api/local.mk
include broker/cluster/local.mk
include broker/group/local.mk
include broker/peer/local.mk
include broker/quorum/local.mk
include broker/replica/local.mk
include broker/settings/local.mk
include broker/txn/local.mk

# What an operator can ask of a running broker.
libbroker_la_SOURCES += \
	broker/backlog.c broker/backlog.def broker/backlog.h \
	broker/cluster_metrics.c broker/cluster_metrics.h \
	broker/exposition.c broker/exposition.h \
	broker/metrics.c broker/metrics.h \
	broker/probe.c broker/probe.h \
	broker/readiness.c broker/readiness.h
