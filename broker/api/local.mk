# Dispatch, and records.
libbroker_la_SOURCES += \
	broker/api/commit_wait.c \
	broker/api/commit_wait.h \
	broker/api/delete_records.c \
	broker/api/dispatch.c \
	broker/api/dispatch.h \
	broker/api/fetch.c \
	broker/api/fetch.h \
	broker/api/fetch_cache.c \
	broker/api/fetch_cache.h \
	broker/api/fetch_plan.c \
	broker/api/fetch_session.c \
	broker/api/fetch_session.h \
	broker/api/fetch_source.c \
	broker/api/freshness.c \
	broker/api/freshness.h \
	broker/api/handlers.def \
	broker/api/handlers.h \
	broker/api/held_topics.h \
	broker/api/leaders.c \
	broker/api/leaders.h \
	broker/api/list_offsets.c \
	broker/api/log_dirs.c \
	broker/api/moves.c \
	broker/api/nodes.c \
	broker/api/operations.h \
	broker/api/produce.c

# Forwarding to the controller.
libbroker_la_SOURCES += \
	broker/api/forwarder.c \
	broker/api/forwarder.h \
	broker/api/forwarding.h \
	broker/api/guests.c \
	broker/api/messages.def

# Groups.
libbroker_la_SOURCES += \
	broker/api/find_coordinator.c \
	broker/api/group_admin.c \
	broker/api/group_members.c \
	broker/api/offset_commit.c \
	broker/api/offset_fetch.c

# Topics, settings and the cluster.
libbroker_la_SOURCES += \
	broker/api/alter_configs.c \
	broker/api/auto_create.c \
	broker/api/auto_create.h \
	broker/api/changes.c \
	broker/api/changes.h \
	broker/api/config_resources.c \
	broker/api/configs.h \
	broker/api/describe_configs.c \
	broker/api/features.c \
	broker/api/features.h \
	broker/api/metadata.c \
	broker/api/producer_ids.c \
	broker/api/topic_partitions.c \
	broker/api/topics.c \
	broker/api/voters.c

# Transactions.
libbroker_la_SOURCES += \
	broker/api/offset_commit.h \
	broker/api/produce.h \
	broker/api/produce_txn.c \
	broker/api/txn_admin.c \
	broker/api/txn_calls.c \
	broker/api/txn_calls.h \
	broker/api/txn_enrol.c \
	broker/api/txn_enrol.h \
	broker/api/txn_list.c \
	broker/api/txn_offsets.c

# Mirroring.
libbroker_la_SOURCES += broker/api/mirror_offsets.c broker/api/mirror_records.c
