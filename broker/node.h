/* The parts of a node, for the code inside broker/. */
#pragma once

#include "broker/broker.h"
#include "broker/replica/intake.h"
#include "broker/request.h"
#include "broker/timekeeper.h"
#include "common/base/histogram.h"
#include "common/base/list.h"

struct topic;

/* One loop's figures. That loop writes them, and any thread may read. */
struct traffic {
    counter connections_opened;
    counter connections_closed;
    counter bytes_received;
    counter bytes_sent;
    counter records_appended;
    counter bytes_appended;
    counter batches_refused;
    counter bytes_fetched;
    counter cold_fetches;
    counter bad_requests;
    /* From a request's arrival to its reply, by API key. NULL until the first such request. */
    struct histogram *_Atomic latency_us[API_KEY_LIMIT];
};

/* One event loop, and what only it touches. */
struct shard {
    struct broker *broker;
    struct loop *loop;
    struct list sessions;
    struct list inner_requests; /* Those without a session, on the control loop alone. */
    struct list spare_requests;
    size_t spare_count;
    struct list blocked; /* Of struct retry: appends that wait for the store. */
    struct task unblock;
    atomic_bool unblock_queued;
    struct task commit;
    bool commit_queued;
    struct timer *tick;
    struct intake intake;
    uint64_t intake_mark; /* Stays the same from tick to tick while no batch arrives. */
    struct traffic traffic;
};

/* What the fetch sessions of all loops take up. See api/fetch_cache.h. */
struct fetch_cache {
    atomic_size_t sessions;
    atomic_size_t partitions;
    _Atomic int64_t refused_us; /* When one last did not fit. */
};

struct broker {
    struct broker_options options;
    const struct settings *settings;
    struct timekeeper timekeeper;
    const struct clock *clock; /* The timekeeper's: its wall time is for stamps, not for ages. */
    const struct logger *logger;
    struct loop *control; /* The loop of the controller and the group coordinator. */
    struct shard *shards;
    struct address advertised; /* With no host, each connection's own local address. */
    atomic_size_t connection_count;
    struct fetch_cache fetch_cache;
    struct store *store;
    struct catalog *catalog;
    struct peers *peers;
    struct quorum *quorum;
    struct controller *controller;
    struct member *member;
    struct replication *replication;
    struct forwarder *forwarder;
    struct lobby *lobby;
    struct coordinator *coordinator;
    struct txn_coordinator *transactions;
    struct courier *courier;
    struct backlog_desk *backlogs;
    struct server *server;
    struct janitor *janitor;
    atomic_bool ready;
    atomic_bool halted; /* A task or a job that finds this set does nothing. */
    /* By the steady clock; 0 until this run is registered. A lone voter's never ends. */
    _Atomic int64_t lease_until_us;
};

/* Whether the node has heard from a working quorum lately. Without that, what it believes may be
 * stale, so it neither leads nor coordinates. Safety never rests on this: epochs see to that. */
static inline bool broker_has_lease(struct broker *broker, int64_t now_us)
{
    return now_us < atomic_load_explicit(&broker->lease_until_us, memory_order_relaxed);
}

/* Whether it is the only voter, and so knows of every change the moment that it is made. */
static inline bool broker_is_alone(struct broker *broker)
{
    return atomic_load_explicit(&broker->lease_until_us, memory_order_relaxed) == INT64_MAX;
}

/* broker_has_lease(), for a caller that does not have the time at hand. */
static inline bool broker_holds_lease(struct broker *broker)
{
    return broker_is_alone(broker) || broker_has_lease(broker, clock_now_us(broker->clock));
}
