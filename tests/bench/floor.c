/* The floor: the least that the benchmarks' bytes can cost. One thread reads a socket, checks the
 * CRC, opens a compressed batch, appends to one file, and sends from that file. It speaks just
 * enough of the protocol for the load generator to drive it and read it back, and trusts it.
 *
 *     bench-floor file=PATH followers=[ADDRESS,...] [sync=1] [copy=1] [relay=1]
 *
 * sync: answer only after fdatasync, which waits until there is nothing more to read.
 * copy: send by pread and write, not sendfile.
 * relay: keep batches in memory, and touch no file.
 * followers: other floors, which are passed each Produce, and answer it before this one does. */
#include "common/wire/batch.h"
#include "tests/bench/link.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    MAX_PEERS = 16,
    COPY_BYTES = 256 * 1024,
    MEMORY_BYTES = 64 * 1024 * 1024
};

struct peer {
    struct link link; /* Its `out` holds the acknowledgements that are not yet sent. */
    bool is_waiting;
    struct request_header fetch;
    struct fetch_request_partition wanted;
};

struct mark {
    int64_t offset;
    size_t position;
};

struct floor {
    bool sync, copy, relay;
    int file;
    struct buffer memory;
    VECTOR(struct mark) marks; /* Where each batch begins, and then where the next one will. */
    bool has_answers;
    VECTOR(struct link) followers;
    struct compressor compressor;
    struct buffer scratch, reply;
    struct peer peers[MAX_PEERS];
    struct pollfd polls[MAX_PEERS + 1]; /* The listener's is last. */
};

static struct mark log_end(const struct floor *floor)
{
    return floor->marks.items[floor->marks.count - 1];
}

static int64_t append(struct floor *floor, leat_bytes batch)
{
    struct batch_header header;
    leat_bytes records;
    leat_error err;
    if (batch_read_header(batch, &header, &err) != LEAT_OK || header.size != batch.size ||
        !batch_crc_matches(batch.data, &header))
        die("a batch is damaged");
    check_leat(batch_records(batch.data, &header, &floor->compressor, MEMORY_BYTES, &floor->scratch,
                             &records, &err),
               &err);

    struct mark end = log_end(floor);
    batch_stamp((uint8_t *)batch.data, end.offset, 0);
    if (floor->relay)
        buffer_put(&floor->memory, batch.data, batch.size);
    else
        check_system(write(floor->file, batch.data, batch.size) == (ssize_t)batch.size, "append");
    *VECTOR_PUSH(&floor->marks) =
        (struct mark){end.offset + header.count, end.position + batch.size};
    return end.offset;
}

static bool send_from_file(struct floor *floor, struct link *link, size_t position, size_t size)
{
    for (off_t at = (off_t)position, end = at + (off_t)size; at < end;) {
        size_t left = (size_t)(end - at);
        if (floor->copy) {
            uint8_t *chunk = buffer_reserve(&floor->scratch, COPY_BYTES);
            ssize_t got = pread(floor->file, chunk, MIN(left, COPY_BYTES), at);
            check_system(got > 0, "read the file");
            if (!link_write(link, bytes_of(chunk, (size_t)got), MSG_MORE))
                return false;
            at += got;
        } else {
            check_system(sendfile(link->fd, floor->file, &at, left) > 0, "send the file");
        }
    }
    return true;
}

static void note_position(void *context, size_t position, leat_bytes records)
{
    (void)records;
    *(size_t *)context = position;
}

/* The whole batches from the one that begins at `offset`, within `max_bytes` unless it is alone. */
static size_t find_batches(const struct floor *floor, int64_t offset, size_t max_bytes,
                           size_t *size)
{
    const struct mark *marks = floor->marks.items;
    size_t first = 0;
    for (size_t above = floor->marks.count - 1; above - first > 1;) {
        size_t middle = (first + above) / 2;
        *(marks[middle].offset <= offset ? &first : &above) = middle;
    }
    size_t end = first + 1;
    while (end + 1 < floor->marks.count &&
           marks[end + 1].position - marks[first].position <= max_bytes)
        end++;
    *size = marks[end].position - marks[first].position;
    return marks[first].position;
}

/* Returns false if the peer has gone. */
static bool answer_fetch(struct floor *floor, struct peer *peer)
{
    size_t size, gap = 0;
    size_t position =
        find_batches(floor, peer->wanted.offset, (size_t)peer->wanted.max_bytes, &size);
    struct fetch_response_partition partition;
    wire_init(&fetch_response_partition_schema, &partition);
    partition.high_watermark = partition.last_stable = log_end(floor).offset;
    /* Records in the file are spliced, so only their size is looked at. */
    partition.records =
        bytes_of(floor->relay ? floor->memory.data + position : (void *)floor, size);
    struct fetch_response_topic topic = {.partitions = {&partition, 1}};

    struct buffer *reply = &floor->reply;
    reply->size = 0;
    peer->is_waiting = false;
    wire_write_response(&peer->fetch, &(struct fetch_response){.topics = {&topic, 1}}, reply,
                        floor->relay ? NULL : &(struct wire_splicer){1, note_position, &gap});
    if (!floor->relay && !(link_write(&peer->link, bytes_of(reply->data, gap), MSG_MORE) &&
                           send_from_file(floor, &peer->link, position, size)))
        return false;
    return link_write(&peer->link, bytes_of(reply->data + gap, reply->size - gap), 0);
}

/* `frame` is as it was read, behind its size. */
static void forward(struct floor *floor, leat_bytes frame)
{
    for (size_t i = 0; i < floor->followers.count; i++) {
        struct link *link = &floor->followers.items[i];
        link->requests_sent++;
        if (!link_write(link, bytes_of(frame.data - sizeof(int32_t), frame.size + sizeof(int32_t)),
                        0))
            die("a follower hung up");
    }
}

static void await_follower(struct link *link)
{
    while (link->responses_taken < link->requests_sent) {
        struct reader frame;
        if (link_take_frame(link, &frame))
            link->responses_taken++;
        else if (!link_fill(link))
            die("a follower hung up");
    }
}

static void take_request(struct floor *floor, struct peer *peer, struct reader *in)
{
    leat_bytes frame = bytes_of(in->next, in->left);
    struct request_header header;
    union {
        struct produce_request produce;
        struct fetch_request fetch;
        struct init_producer_id_request init;
    } request;
    leat_error err;
    check_leat(wire_read_request_header(in, &header, &err), &err);
    const struct api *api = api_find(header.key);
    if (header.key != API_PRODUCE && header.key != API_FETCH && header.key != API_INIT_PRODUCER_ID)
        die("%s is not served", api->name);
    arena_reset(&peer->link.arena);
    check_leat(wire_decode(api->request, api_format(api, header.version), in, &peer->link.arena,
                           MEMORY_BYTES, &request, &err),
               &err);

    floor->has_answers = true;
    if (header.key == API_FETCH) {
        peer->is_waiting = true;
        peer->fetch = header;
        peer->wanted = *request.fetch.topics.items->partitions.items;
    } else if (header.key == API_PRODUCE) {
        forward(floor, frame);
        struct produce_response_partition partition;
        wire_init(&produce_response_partition_schema, &partition);
        partition.base_offset =
            append(floor, request.produce.topics.items->partitions.items->records);
        struct produce_response_topic topic = {.partitions = {&partition, 1}};
        wire_write_response(&header, &(struct produce_response){.topics = {&topic, 1}},
                            &peer->link.out, NULL);
    } else {
        wire_write_response(&header, &(struct init_producer_id_response){0}, &peer->link.out, NULL);
    }
}

static void drop_peer(struct floor *floor, size_t index)
{
    link_close(&floor->peers[index].link);
    floor->peers[index] = (struct peer){0};
    floor->polls[index].fd = -1;
}

/* Consumers come first, since it is their latency that is measured. */
static void send_answers(struct floor *floor)
{
    if (floor->sync)
        check_system(fdatasync(floor->file) == 0, "sync");
    for (size_t i = 0; i < floor->followers.count; i++)
        await_follower(&floor->followers.items[i]);
    for (size_t i = 0; i < MAX_PEERS; i++) {
        struct peer *peer = &floor->peers[i];
        if (peer->is_waiting && peer->wanted.offset < log_end(floor).offset &&
            !answer_fetch(floor, peer))
            drop_peer(floor, i);
    }
    for (size_t i = 0; i < MAX_PEERS; i++) {
        struct link *link = &floor->peers[i].link;
        if (!link_write(link, buffer_bytes(&link->out), 0))
            drop_peer(floor, i);
        link->out.size = 0;
    }
    floor->has_answers = false;
}

static void accept_peer(struct floor *floor)
{
    size_t index = 0;
    while (index < MAX_PEERS && floor->polls[index].fd >= 0)
        index++;
    if (index == MAX_PEERS)
        die("more than %d connections", MAX_PEERS);
    floor->peers[index].link = link_of(accept(floor->polls[MAX_PEERS].fd, NULL, NULL));
    floor->polls[index] = (struct pollfd){floor->peers[index].link.fd, POLLIN, 0};
}

static void step(struct floor *floor)
{
    int ready = poll(floor->polls, MAX_PEERS + 1, floor->has_answers ? 0 : -1);
    check_system(ready >= 0, "poll");
    for (size_t i = 0; i < MAX_PEERS; i++) {
        if (floor->polls[i].revents == 0)
            continue;
        struct peer *peer = &floor->peers[i];
        if (!link_fill(&peer->link))
            drop_peer(floor, i);
        for (struct reader frame; link_take_frame(&peer->link, &frame);)
            take_request(floor, peer, &frame);
    }
    if (floor->polls[MAX_PEERS].revents != 0)
        accept_peer(floor);
    if (floor->has_answers && (ready == 0 || !floor->sync))
        send_answers(floor);
}

static int listen_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    check_system(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
                     listen(fd, MAX_PEERS) == 0 &&
                     getsockname(fd, (struct sockaddr *)&address, &size) == 0,
                 "listen");
    printf("ready kafka=127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    return fd;
}

int main(int count, char **arguments)
{
    (void)count;
    const char *path = argument_text(arguments, "file");
    struct floor floor = {.sync = argument_number(arguments, "sync", 0) != 0,
                          .copy = argument_number(arguments, "copy", 0) != 0,
                          .relay = argument_number(arguments, "relay", 0) != 0,
                          .file = open(path, O_RDWR | O_CREAT | O_EXCL, 0600)};
    check_system(floor.file >= 0, path);
    *VECTOR_PUSH(&floor.marks) = (struct mark){0};
    char *followers = mem_strdup(argument_text(arguments, "followers"));
    for (char *rest = followers, *address;
         *followers != '\0' && (address = strsep(&rest, ",")) != NULL;)
        *VECTOR_PUSH(&floor.followers) = link_connect(address);
    if (floor.relay) {
        /* Touched now, so that no page fault lands in a latency. */
        buffer_zeros(&floor.memory, MEMORY_BYTES);
        floor.memory.size = 0;
    }
    for (size_t i = 0; i < MAX_PEERS; i++)
        floor.polls[i].fd = -1;
    floor.polls[MAX_PEERS] = (struct pollfd){listen_on_loopback(), POLLIN, 0};
    for (;;)
        step(&floor);
}
