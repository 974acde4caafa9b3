/* The codec against bytes written out by hand from the protocol's rules. */
#include "common/wire/codec.h"
#include "common/wire/kafka_error.h"
#include "tests/unit/harness.h"
#include "tests/unit/wire/samples.h"

struct decoding {
    struct arena arena;
    leat_error err;
};

static leat_status decode_request(struct decoding *decoding, enum api_key key, int16_t version,
                                  leat_bytes bytes, void *request)
{
    const struct api *api = api_find((int)key);
    struct reader in = reader_of(bytes);
    return wire_decode(api->request, api_format(api, version), &in, &decoding->arena, 1024, request,
                       &decoding->err);
}

START_TEST(a_request_is_framed_in_the_old_and_the_flexible_way)
{
    struct heartbeat_request request = {leat_str("g"), 5, leat_str("me"), {0}};
    struct request_header header = {API_HEARTBEAT, 3, 9, leat_str("c")};
    struct buffer out = {0};
    ck_assert_uint_eq(wire_write_request(&header, &request, &out, NULL), 28);
    ck_assert_bytes_eq(buffer_bytes(&out), LITERAL("\0\0\0\30\0\14\0\3\0\0\0\11\0\1c"
                                                   "\0\1g\0\0\0\5\0\2me\377\377"));
    out.size = 0;
    header.version = 4;
    wire_write_request(&header, &request, &out, NULL);
    ck_assert_bytes_eq(buffer_bytes(&out), LITERAL("\0\0\0\27\0\14\0\4\0\0\0\11\0\1c\0"
                                                   "\2g\0\0\0\5\3me\0\0"));
    buffer_free(&out);
}
END_TEST

START_TEST(only_api_versions_has_no_tags_in_a_flexible_response_header)
{
    struct buffer out = {0};
    wire_write_response(&(struct request_header){API_HEARTBEAT, 4, 9, {0}},
                        &(struct heartbeat_response){.error = 27}, &out, NULL);
    ck_assert_bytes_eq(buffer_bytes(&out), LITERAL("\0\0\0\14\0\0\0\11\0\0\0\0\0\0\33\0"));
    out.size = 0;
    wire_write_response(&(struct request_header){API_API_VERSIONS, 3, 9, {0}},
                        &(struct api_versions_response){.error = 35, .features_epoch = -1}, &out,
                        NULL);
    ck_assert_bytes_eq(buffer_bytes(&out), LITERAL("\0\0\0\14\0\0\0\11\0\43\1\0\0\0\0\0"));

    int32_t id = 0;
    struct reader in = reader_of(LITERAL("\0\0\0\11\1\5\2xyB"));
    ck_assert(wire_read_response_header(&in, api_find(API_HEARTBEAT), 4, &id, NULL) == LEAT_OK);
    ck_assert(id == 9 && in.left == 1);
    in = reader_of(LITERAL("\0\0\0\11B"));
    ck_assert(wire_read_response_header(&in, api_find(API_API_VERSIONS), 3, &id, NULL) == LEAT_OK);
    ck_assert_uint_eq(in.left, 1);
    buffer_free(&out);
}
END_TEST

START_TEST(a_request_header_tells_unknown_from_malformed)
{
    struct request_header header;
    struct reader in = reader_of(LITERAL("\0\22\0\3\0\0\0\11\0\1c\1\7\2xyB"));
    ck_assert_int_eq(wire_read_request_header(&in, &header, NULL), LEAT_OK);
    ck_assert(bytes_is(header.client_id, "c") && in.left == 1);

    in = reader_of(LITERAL("\0\22\0\143\0\0\0\12"));
    ck_assert_int_eq(wire_read_request_header(&in, &header, NULL), LEAT_UNSUPPORTED);
    ck_assert(header.key == API_API_VERSIONS && header.version == 99);
    ck_assert_int_eq(header.correlation_id, 10);
    in = reader_of(LITERAL("\377\377\0\0\0\0\0\12\0\0"));
    ck_assert_int_eq(wire_read_request_header(&in, &header, NULL), LEAT_UNSUPPORTED);

    in = reader_of(LITERAL("\0\22\0\0\0\0\0\11\0\2c"));
    ck_assert_int_eq(wire_read_request_header(&in, &header, NULL), LEAT_CORRUPT);
    in = reader_of(LITERAL("\0\22\0\3\0\0\0\11\0\0\377\377\377\377\17"));
    ck_assert_int_eq(wire_read_request_header(&in, &header, NULL), LEAT_CORRUPT);
}
END_TEST

START_TEST(fields_that_a_version_lacks_get_their_defaults)
{
    struct decoding decoding = {0};
    struct metadata_request metadata;
    ck_assert(decode_request(&decoding, API_METADATA, 1, LITERAL("\377\377\377\377"), &metadata) ==
              LEAT_OK);
    ck_assert(metadata.topics.items == NULL && metadata.allow_auto_create);

    struct init_producer_id_request init;
    ck_assert(decode_request(&decoding, API_INIT_PRODUCER_ID, 0, LITERAL("\377\377\0\0\0\1"),
                             &init) == LEAT_OK);
    ck_assert(init.producer_id == -1 && init.producer_epoch == -1);
    arena_free(&decoding.arena);
}
END_TEST

START_TEST(unknown_tags_and_bytes_after_the_message_are_skipped)
{
    struct decoding decoding = {0};
    struct heartbeat_request request;
    leat_bytes bytes = LITERAL("\2g\0\0\0\5\3me\0\2\0\1x\377\377\377\377\17\0tail");
    ck_assert_ok(decode_request(&decoding, API_HEARTBEAT, 4, bytes, &request), &decoding.err);
    ck_assert(bytes_is(request.member_id, "me") && request.instance_id.data == NULL);
    arena_free(&decoding.arena);
}
END_TEST

START_TEST(a_tag_is_sent_only_when_it_differs_and_stays_within_its_size)
{
    const struct wire_schema *schema = &produce_response_partition_schema;
    struct wire_format format = {10, true};
    struct produce_response_partition partition;
    struct buffer out = {0};
    wire_init(schema, &partition);
    size_t plain_size = wire_encode(schema, format, &partition, &out, NULL);

    out.size = 0;
    partition.leader = (struct leader_hint){2, 3};
    wire_encode(schema, format, &partition, &out, NULL);
    leat_bytes tags = bytes_of(out.data + plain_size - 1, out.size - plain_size + 1);
    ck_assert_bytes_eq(tags, LITERAL("\1\0\11\0\0\0\2\0\0\0\3\0"));

    out.data[plain_size + 1] = 6;
    struct arena arena = {0};
    struct reader in = reader_of(buffer_bytes(&out));
    ck_assert(wire_decode(schema, format, &in, &arena, 1024, &partition, NULL) == LEAT_CORRUPT);
    ck_assert_str_eq(in.failed_field, "epoch");
    arena_free(&arena);
    buffer_free(&out);
}
END_TEST

START_TEST(null_is_refused_and_never_sent_where_a_version_has_none)
{
    struct decoding decoding = {0};
    struct metadata_request request;
    ck_assert(decode_request(&decoding, API_METADATA, 0, LITERAL("\377\377\377\377"), &request) ==
              LEAT_CORRUPT);
    ck_assert_str_eq(decoding.err.message,
                     "metadata_request v0: field topics is malformed or cut off");

    struct buffer out = {0};
    wire_init(&metadata_request_schema, &request);
    wire_encode(&metadata_request_schema, (struct wire_format){0, false}, &request, &out, NULL);
    wire_encode(&metadata_request_schema, (struct wire_format){1, false}, &request, &out, NULL);
    ck_assert_bytes_eq(buffer_bytes(&out), LITERAL("\0\0\0\0\377\377\377\377"));
    buffer_free(&out);
}
END_TEST

START_TEST(no_count_is_believed_beyond_the_input_or_the_memory_allowed)
{
    struct decoding decoding = {0};
    struct metadata_request request;
    ck_assert(decode_request(&decoding, API_METADATA, 1, LITERAL("\177\377\377\377\0\0"),
                             &request) == LEAT_CORRUPT);
    ck_assert_uint_eq(decoding.arena.used, 0);

    uint8_t empty_names[4 + 2 * 100] = {[3] = 100};
    ck_assert(decode_request(&decoding, API_METADATA, 1, bytes_of(empty_names, sizeof empty_names),
                             &request) == LEAT_CORRUPT);
    ck_assert_ptr_nonnull(strstr(decoding.err.message, "topics needs more than the 1024 bytes"));
    ck_assert_uint_eq(decoding.arena.used, 0);
}
END_TEST

START_TEST(a_string_is_cut_at_the_formats_limit)
{
    struct buffer text = {0}, out = {0};
    buffer_zeros(&text, 40000);
    struct join_protocol protocol = {buffer_bytes(&text), buffer_bytes(&text)};
    wire_encode(&join_protocol_schema, (struct wire_format){0, false}, &protocol, &out, NULL);
    ck_assert_int_eq(load_i16(out.data), INT16_MAX);
    ck_assert_uint_eq(out.size, 2 + INT16_MAX + 4 + 40000);
    buffer_free(&text);
    buffer_free(&out);
}
END_TEST

struct gaps {
    size_t count;
    size_t positions[3];
    leat_bytes records[3];
};

static void note_gap(void *context, size_t position, leat_bytes records)
{
    struct gaps *gaps = context;
    gaps->positions[gaps->count] = position;
    gaps->records[gaps->count++] = records;
}

START_TEST(splicing_large_records_gives_the_same_frame)
{
    struct produce_request_partition partitions[] = {
        {0, leat_str("the first, long")}, {1, leat_str("short")}, {2, leat_str("the last, long")}};
    struct produce_request_topic topic = {.name = leat_str("t"), .partitions = {partitions, 3}};
    struct produce_request request = {.topics = {&topic, 1}};
    struct request_header header = {API_PRODUCE, 9, 1, {0}};

    struct buffer whole = {0}, gapped = {0}, joined = {0};
    struct gaps gaps = {0};
    wire_write_request(&header, &request, &whole, NULL);
    size_t size =
        wire_write_request(&header, &request, &gapped, &(struct wire_splicer){10, note_gap, &gaps});
    ck_assert_uint_eq(gaps.count, 2);
    ck_assert_uint_eq(size, whole.size);

    note_gap(&gaps, gapped.size, bytes_of(NULL, 0));
    for (size_t i = 0, from = 0; i < gaps.count; from = gaps.positions[i++]) {
        buffer_put(&joined, gapped.data + from, gaps.positions[i] - from);
        buffer_put(&joined, gaps.records[i].data, gaps.records[i].size);
    }
    ck_assert_bytes_eq(buffer_bytes(&joined), buffer_bytes(&whole));
    buffer_free(&whole);
    buffer_free(&gapped);
    buffer_free(&joined);
}
END_TEST

START_TEST(kafkas_errors_are_named_and_classed)
{
    for (int code = KAFKA_UNKNOWN_SERVER_ERROR; code <= KAFKA_SHARE_SESSION_LIMIT_REACHED; code++)
        ck_assert_str_ne(kafka_error_name(code), "UNKNOWN");
    ck_assert_str_eq(kafka_error_name(56), "KAFKA_STORAGE_ERROR");
    ck_assert_str_eq(kafka_error_name(-2), "UNKNOWN");
    ck_assert_str_eq(kafka_error_name(INT32_MAX), "UNKNOWN");
    ck_assert(kafka_error_is_retriable(7) && !kafka_error_needs_metadata(7));
    ck_assert(!kafka_error_is_retriable(10) && kafka_error_needs_metadata(6));

    leat_error err;
    ck_assert_int_eq(kafka_error_set(&err, 3, "describe %s", "orders"), LEAT_NOT_FOUND);
    ck_assert(err.kafka_code == 3 && err.retriable);
    ck_assert_str_eq(err.message, "describe orders: the topic or partition does not exist "
                                  "(UNKNOWN_TOPIC_OR_PARTITION)");
    ck_assert_int_eq(kafka_error_set(&err, 17, "%600s", "x"), LEAT_INVALID);
    ck_assert_ptr_nonnull(strstr(err.message, "(INVALID_TOPIC_EXCEPTION)"));
}
END_TEST

TEST_SUITE(codec, a_request_is_framed_in_the_old_and_the_flexible_way,
           only_api_versions_has_no_tags_in_a_flexible_response_header,
           a_request_header_tells_unknown_from_malformed,
           fields_that_a_version_lacks_get_their_defaults,
           unknown_tags_and_bytes_after_the_message_are_skipped,
           a_tag_is_sent_only_when_it_differs_and_stays_within_its_size,
           null_is_refused_and_never_sent_where_a_version_has_none,
           no_count_is_believed_beyond_the_input_or_the_memory_allowed,
           a_string_is_cut_at_the_formats_limit, splicing_large_records_gives_the_same_frame,
           kafkas_errors_are_named_and_classed);
