/* What surrounds a message on a connection.
 *
 *     request:   size (4)  key (2)  version (2)  correlation id (4)  client id  [tags]  body
 *     response:  size (4)  correlation id (4)  [tags]  body
 *
 * Tags come with flexible versions, but the client id keeps its two-byte length even there. */
#include "common/base/error.h"
#include "common/wire/field.h"

enum {
    SIZE_BYTES = 4
};

static void skip_tags(struct reader *in)
{
    uint32_t count = reader_uvarint(in, "header tag count");
    for (; count > 0 && in->failed_field == NULL; count--) {
        reader_uvarint(in, "header tag");
        reader_take(in, reader_uvarint(in, "header tag size"), "header tagged field");
    }
}

/* A client must be able to read ApiVersions' reply before it knows which versions are served. */
static bool response_header_has_tags(const struct api *api, int16_t version)
{
    return api_format(api, version).flexible && api->key != API_API_VERSIONS;
}

static leat_status header_status(const struct reader *in, const char *kind, leat_error *err)
{
    if (in->failed_field == NULL)
        return LEAT_OK;
    return error_set(err, LEAT_CORRUPT, "%s header: %s is malformed or cut off", kind,
                     in->failed_field);
}

leat_status wire_read_request_header(struct reader *in, struct request_header *header,
                                     leat_error *err)
{
    header->key = reader_i16(in, "key");
    header->version = reader_i16(in, "version");
    header->correlation_id = reader_i32(in, "correlation id");
    header->client_id = bytes_of(NULL, 0);
    LEAT_TRY(header_status(in, "request", err));

    const struct api *api = api_find(header->key);
    if (api == NULL)
        return error_set(err, LEAT_UNSUPPORTED, "request key %d is not served", header->key);
    if (header->version < api->min_version || header->version > api->max_version)
        return error_set(err, LEAT_UNSUPPORTED, "%s v%d is not served, only v%d to v%d", api->name,
                         header->version, api->min_version, api->max_version);

    int16_t length = reader_i16(in, "client id");
    if (length >= 0)
        header->client_id = reader_bytes(in, (size_t)length, "client id");
    if (api_format(api, header->version).flexible)
        skip_tags(in);
    return header_status(in, "request", err);
}

leat_status wire_read_response_header(struct reader *in, const struct api *api, int16_t version,
                                      int32_t *correlation_id, leat_error *err)
{
    *correlation_id = reader_i32(in, "correlation id");
    if (response_header_has_tags(api, version))
        skip_tags(in);
    return header_status(in, "response", err);
}

/* Adds the body to the header that begins at `start`, and fills in the frame's size. */
static size_t finish_frame(const struct wire_schema *schema, struct wire_format format,
                           const void *body, size_t start, struct buffer *out,
                           const struct wire_splicer *splicer)
{
    size_t size = out->size - start;
    size += wire_encode(schema, format, body, out, splicer);
    ASSERT(size <= INT32_MAX);
    store_u32(out->data + start, (uint32_t)(size - SIZE_BYTES));
    return size;
}

size_t wire_write_request(const struct request_header *header, const void *request,
                          struct buffer *out, const struct wire_splicer *splicer)
{
    const struct api *api = api_find(header->key);
    ASSERT(api != NULL);
    struct wire_format format = api_format(api, header->version);

    size_t start = out->size;
    buffer_extend(out, SIZE_BYTES);
    buffer_i16(out, header->key);
    buffer_i16(out, header->version);
    buffer_i32(out, header->correlation_id);
    if (header->client_id.data == NULL) {
        buffer_i16(out, -1);
    } else {
        size_t length = MIN(header->client_id.size, WIRE_STRING_MAX_BYTES);
        buffer_i16(out, (int16_t)length);
        buffer_put(out, header->client_id.data, length);
    }
    if (format.flexible)
        buffer_u8(out, 0);
    return finish_frame(api->request, format, request, start, out, splicer);
}

size_t wire_write_response(const struct request_header *header, const void *response,
                           struct buffer *out, const struct wire_splicer *splicer)
{
    const struct api *api = api_find(header->key);
    ASSERT(api != NULL);

    size_t start = out->size;
    buffer_extend(out, SIZE_BYTES);
    buffer_i32(out, header->correlation_id);
    if (response_header_has_tags(api, header->version))
        buffer_u8(out, 0);
    return finish_frame(api->response, api_format(api, header->version), response, start, out,
                        splicer);
}
