/* Forgetting entries, and sending an image to a member that needed them. One chunk is under way at
 * a time, so a heartbeat never waits behind more than that. */
#include "broker/quorum/raft_private.h"
#include "common/base/crc32c.h"

#define MAX_IMAGE_BYTES ((int64_t)1 << 30)
/* How far beyond `keep_bytes` the log may grow for a member that is catching up. */
#define MAX_HELD_BYTES ((size_t)64 << 20)

/* The last index that no member in touch with this leader still needs. */
static int64_t passed_by_all(const struct raft *raft)
{
    const struct raft_leading *leading = &raft->leading;
    int64_t index = INT64_MAX;
    for (size_t i = 0; i < leading->progress.count; i++) {
        const struct raft_progress *progress = &leading->progress.items[i];
        if (progress->token != raft->options.token && raft_is_responsive(raft, progress))
            index = MIN(index, progress->match_index);
    }
    return index;
}

void raft_forget(struct raft *raft, int64_t applied_index, size_t keep_bytes)
{
    struct raft_log *log = &raft->state.log;
    ASSERT(applied_index <= MIN(raft->state.commit_index, raft->state.stored_index));
    int64_t passed = passed_by_all(raft);
    int64_t index = log->base_index;
    for (size_t bytes = log->weight_bytes;
         index < applied_index && bytes > keep_bytes + (index < passed ? 0 : MAX_HELD_BYTES);)
        bytes -= raft_entry_weight(raft_log_entry(log, ++index));
    raft_log_forget(log, index);
    if (index > raft->leading.image_index)
        buffer_free(&raft->leading.image);
}

void raft_make_image(const struct raft *raft, int64_t index, leat_bytes state, struct buffer *image)
{
    const struct raft_log *log = &raft->state.log;
    int64_t since = 0;
    raft_snapshot_encode(&(struct raft_snapshot){index, raft_log_term(log, index),
                                                 raft_log_members(log, index, &since), state},
                         image);
}

static bool awaits_image(const struct raft *raft, const struct raft_progress *progress)
{
    return progress->needs_image && raft_is_responsive(raft, progress);
}

static bool anyone_awaits_image(const struct raft *raft)
{
    for (size_t i = 0; i < raft->leading.progress.count; i++)
        if (awaits_image(raft, &raft->leading.progress.items[i]))
            return true;
    return false;
}

bool raft_wants_image(const struct raft *raft)
{
    return raft->leading.image.size == 0 && anyone_awaits_image(raft);
}

void raft_offer_image_take(struct raft *raft, struct buffer *image)
{
    struct raft_leading *leading = &raft->leading;
    struct raft_snapshot snapshot;
    bool valid = raft_snapshot_decode(buffer_bytes(image), &snapshot);
    ASSERT(valid && raft_wants_image(raft));
    leading->image = *image;
    leading->image_index = snapshot.index;
    leading->image_checksum = (int32_t)crc32c(0, image->data, image->size);
    *image = (struct buffer){0};
    for (size_t i = 0; i < leading->progress.count; i++)
        leading->progress.items[i].image_received = leading->progress.items[i].chunk_due_ms = 0;
}

void raft_note_image_progress(struct raft *raft, struct raft_progress *progress,
                              const struct raft_report *report)
{
    bool same = report->image_checksum == raft->leading.image_checksum;
    int64_t received = same ? MAX(report->image_received, 0) : 0;
    if (received != progress->image_received)
        progress->chunk_due_ms = raft->now_ms;
    progress->image_received = received;
}

void raft_emit_chunks(struct raft *raft)
{
    struct raft_leading *leading = &raft->leading;
    if (!anyone_awaits_image(raft))
        buffer_free(&leading->image);
    for (size_t i = 0; i < leading->progress.count; i++) {
        struct raft_progress *progress = &leading->progress.items[i];
        size_t position = (size_t)progress->image_received;
        if (!awaits_image(raft, progress) || position >= leading->image.size ||
            raft->now_ms < progress->chunk_due_ms)
            continue;
        size_t size = MIN(leading->image.size - position, raft->options.chunk_bytes);
        struct raft_chunk chunk = {.image_checksum = leading->image_checksum,
                                   .image_size = (int64_t)leading->image.size,
                                   .position = progress->image_received,
                                   .data = bytes_of(leading->image.data + position, size)};
        raft_send(raft, progress->token, (struct raft_message){RAFT_CHUNK, .chunk = chunk});
        progress->chunk_due_ms = raft->now_ms + raft->options.election_ms / 2;
    }
}

/* A log that holds the image's last entry may hold later ones that it has vouched for. */
static bool is_worth_installing(const struct raft *raft, const struct raft_chunk *last)
{
    struct raft_snapshot snapshot;
    return (int32_t)crc32c(0, raft->incoming.data, raft->incoming.size) == last->image_checksum &&
           raft_snapshot_decode(buffer_bytes(&raft->incoming), &snapshot) &&
           snapshot.term <= last->header.term && snapshot.index > raft->state.commit_index &&
           raft_log_term(&raft->state.log, snapshot.index) != snapshot.term;
}

void raft_on_chunk(struct raft *raft, const struct raft_chunk *chunk)
{
    struct raft_report *report = &raft->following.report;
    if (raft->state.role == RAFT_LEADER)
        return;
    raft_follow(raft, chunk->header.from);
    raft->following.owes_report = true;
    if (raft->installing || chunk->image_size > MAX_IMAGE_BYTES)
        return;
    if (chunk->image_checksum != report->image_checksum)
        buffer_free(&raft->incoming);
    report->image_checksum = chunk->image_checksum;
    if (chunk->position != (int64_t)raft->incoming.size)
        return;
    buffer_put(&raft->incoming, chunk->data.data, chunk->data.size);
    if ((int64_t)raft->incoming.size < chunk->image_size)
        return;
    raft->installing = is_worth_installing(raft, chunk);
    if (!raft->installing)
        buffer_free(&raft->incoming);
}

void raft_found(struct raft *raft, const struct raft_members *members, leat_bytes state)
{
    ASSERT(raft->state.vote.term == 0 && !raft->installing);
    struct buffer encoded = {0};
    raft_members_encode(members, &encoded);
    raft_snapshot_encode(&(struct raft_snapshot){1, 1, buffer_bytes(&encoded), state},
                         &raft->incoming);
    buffer_free(&encoded);
    raft->installing = true;
}

leat_bytes raft_received_image(const struct raft *raft)
{
    return raft->installing ? buffer_bytes(&raft->incoming) : bytes_of(NULL, 0);
}

struct buffer raft_image_stored(struct raft *raft)
{
    struct raft_state *state = &raft->state;
    struct raft_snapshot snapshot;
    bool valid = raft_snapshot_decode(raft_received_image(raft), &snapshot);
    ASSERT(valid);
    raft_log_reset(&state->log, &snapshot);
    state->written_index = state->stored_index = state->commit_index = snapshot.index;
    raft->installing = false;
    struct buffer image = raft->incoming;
    raft->incoming = (struct buffer){0};
    raft_become_follower(raft, snapshot.term);
    raft_reload_members(raft);
    /* The leader of a later term than the sender's holds the image's entries too; that of an
     * earlier one is heard no more. */
    struct raft_report *report = &raft->following.report;
    report->agreed_index = snapshot.index;
    report->rejected = false;
    raft->following.owes_report = true;
    if (state->leader == 0)
        raft_lose_leader(raft);
    return image;
}
