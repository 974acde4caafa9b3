/* What the nodes hold, as the simulator sees by looking in, and the rules that hold at every step:
 *   I1  A term has one Raft leader.
 *   I2  Every node applies the same commands in the same order. A leader commits by counting only
 *       an entry of its own term.
 *   I3  A leader epoch has one leader, a version has one assignment, and that is well formed.
 *   I4  Below its watermark, every replica has the committed records.
 *   I5  Every replica that is in sync, or could be elected as if it were, has all of them.
 *   I6  It has them on its disk, as the disk itself says, unless the topic does without syncs.
 *   I7  A record that is acknowledged under acks=all, or read, is committed.
 *   I8  At the same watermark, replicas have the same last stable offset.
 *   I9  On every replica, each transactional batch below that is followed by its marker, and is
 *       listed as aborted just if the marker says so. This one is checked only at rest.
 *
 * An offset and the epoch in which it was written name a record, so logs are compared by their
 * tables of epochs; compare.c looks at the bytes. A replica is inspected after every step that took
 * its lock. taps.c hears of that, and of much else, through the linker's --wrap.
 *
 * This is also where it is decided what the promise covers. It is suspended for a partition when
 * every replica that had to hold its committed records has lost them, and by an unclean election;
 * and it holds again for what is sent once the whole cluster knows the next leader. */
#pragma once

#include "broker/cluster/assignment.h"
#include "common/base/table.h"
#include "tests/sim/history.h"
#include "tests/sim/node.h"

struct quorum_machine;
struct topic;

#define MARKER_BYTES 24

typedef VECTOR(struct epoch_start) epoch_table;

enum loss {
    LOST_NOTHING,
    LOST_CACHE,
    LOST_DISK,
};

/* A partition on one node, as it was last seen. */
struct replica_facts {
    struct partition_facts *partition;
    struct sim_node *node;
    struct assignment assignment; /* The last that this run was given. */
    bool assigned;
    struct log_bounds bounds;
    int64_t high_watermark;
    int64_t last_stable;
    int64_t last_transactional; /* The offset after the last such batch that it appended. */
    epoch_table epochs;
    bool touched;
    enum loss lost; /* Until it is in sync again. */
    bool excused;   /* It has lost records, and the controller has not yet been told. */
    bool astray;    /* It may have records from before a suspension, below its watermark too. */
};

struct partition_facts {
    struct log_id id;
    struct partition_history *history; /* NULL for an internal topic. */
    bool of_transactions;
    bool compacted;
    struct assignment assignment; /* The newest that any node has applied. */
    VECTOR(int32_t) leaders;      /* By epoch, from `first_epoch`. */
    int32_t first_epoch;
    int64_t committed_end;
    epoch_table committed;
    VECTOR(int64_t) last_stable; /* By watermark, or -1. */
    int64_t highest_start;
    bool suspended;
    int32_t suspended_in_epoch;
    struct replica_facts replicas[MAX_NODES];
};

/* A batch that has been appended, and that no sync has yet covered. */
struct unsynced_batch {
    struct replica_facts *replica;
    int64_t base_offset;
    uint8_t marker[MARKER_BYTES]; /* From its header, to know it by in the journal. */
    uint32_t segment;             /* The checksum of its file's path. */
};

struct node_facts {
    struct quorum_machine *machine; /* The real one. */
    size_t next_index; /* After the last command that it applied; 0 if that is not known. */
    bool outcast;      /* Of a cluster that has since been recovered without it. */
    VECTOR(struct unsynced_batch) unsynced;
    uint32_t last_written; /* The checksum of a path. */
    struct buffer journal; /* What has been written to it since its last sync. */
};

struct insides {
    bool unchecked; /* Leaves it to the history to find what is wrong. */
    bool inspecting;
    struct table partitions; /* Of struct partition_facts. */
    VECTOR(struct replica_facts *) touched;
    struct node_facts nodes[MAX_NODES];
    VECTOR(int32_t) raft_leaders; /* By term. */
    int64_t raft_commit_index;
    VECTOR(uint32_t) commands; /* The checksum of each, by index; or 0. */
};

/* ---- insides.c ---- */

void insides_free(struct insides *insides);
PRINTF_LIKE(2, 3) void insides_fail(struct world *world, const char *format, ...);
/* NULL for a log that no node has been assigned. */
struct replica_facts *insides_replica(struct sim_node *node, struct log_id id);
/* Of the topic as it was last created. */
struct partition_facts *facts_of(struct world *world, const struct partition_history *partition);
void insides_assigned(struct sim_node *node, const struct topic *topic, int32_t index,
                      const struct assignment *assignment);
void insides_touch(struct replica_facts *replica);
/* Looks at the replicas that have been touched. */
void insides_inspect(struct world *world);
void insides_node_ended(struct sim_node *node, enum loss loss);
void insides_check_committed(struct world *world, const struct sent *sent, int64_t offset);
/* Whether the replica has, synced, the committed records before `end`. */
bool replica_holds(const struct replica_facts *replica, int64_t end);

/* For printf("%s-%d"). */
#define FACTS_ARG(facts)                                        \
    ((facts)->history != NULL   ? (facts)->history->topic->name \
     : (facts)->of_transactions ? "transactions"                \
                                : "offsets"),                   \
        (int)(facts)->id.partition

/* False once its topic has been deleted. */
static inline bool facts_are_current(const struct partition_facts *partition)
{
    return partition->history == NULL ||
           uuid_equal(partition->history->topic->id, partition->id.topic);
}

/* The replicas that may have to supply the committed records. */
static inline replica_set last_set(const struct assignment *assignment)
{
    return assignment->in_sync | assignment->eligible | assignment->crashed | assignment->doubted;
}

/* ---- promise.c ---- */

/* After a loss or a new assignment: suspends the promise, or resumes it. */
void promise_review(struct world *world, struct partition_facts *partition);
/* `before` is the assignment that the partition's present one replaced. */
void promise_note_epoch(struct world *world, struct partition_facts *partition,
                        const struct assignment *before);
/* The cluster is made anew from this node's folder. */
void promise_start_over(struct sim_node *survivor);
/* Whether every partition has a copy that would outlive this node's disk. */
bool promise_covers_loss_of(struct sim_node *node);
/* Whether a node has lost its disk, and the controller does not know yet. */
bool promise_has_untold_loss(struct world *world);

/* ---- on_disk.c ---- */

void insides_watch_disk(struct sim_node *node);
void on_disk_note_append(struct replica_facts *replica, const uint8_t *batch,
                         const struct batch_header *header);
/* The first offset of the replica that is not known to be on its disk, or INT64_MAX. */
int64_t on_disk_end(const struct replica_facts *replica);

/* ---- raft_facts.c ---- */

/* A machine that checks I1 and I2, and passes everything on to the real one. */
struct quorum_machine raft_facts_interpose(struct sim_node *node,
                                           const struct quorum_machine *machine);
/* A checksum of the metadata that the running node has. */
uint32_t raft_facts_state(struct sim_node *node);
