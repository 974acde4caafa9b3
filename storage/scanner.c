#include "storage/scanner.h"

#include "common/base/error.h"

#define WINDOW_BYTES ((size_t)1 << 20)

static leat_status look(struct scanner *scanner, size_t size, const uint8_t **bytes,
                        leat_error *err)
{
    struct buffer *window = &scanner->window;
    uint64_t left = scanner->end - scanner->position;
    if (size <= left && (scanner->position < scanner->window_position ||
                         scanner->position + size > scanner->window_position + window->size)) {
        size_t wanted = (size_t)MIN(MAX(size, WINDOW_BYTES), left);
        size_t got = 0;
        window->size = 0;
        LEAT_TRY(fs_read(scanner->file, scanner->position, buffer_reserve(window, wanted), wanted,
                         false, &got, err));
        scanner->window_position = scanner->position;
        window->size = got;
        left = got;
    }
    if (size > left) {
        error_set(err, LEAT_CORRUPT, "the batch is cut short");
        return LEAT_CORRUPT;
    }
    *bytes = window->data + (scanner->position - scanner->window_position);
    return LEAT_OK;
}

static leat_status peek_header(struct scanner *scanner, struct batch_header *header,
                               leat_error *err)
{
    const uint8_t *bytes = NULL;
    LEAT_TRY(look(scanner, BATCH_HEADER_BYTES, &bytes, err));
    if (batch_read_header(bytes_of(bytes, BATCH_HEADER_BYTES), header, NULL) == LEAT_OK &&
        header->base_offset >= 0 && header->base_offset < INT64_MAX - INT32_MAX &&
        header->count >= 0 && header->last_offset_delta >= 0 &&
        header->count - 1 <= header->last_offset_delta)
        return LEAT_OK;
    error_set(err, LEAT_CORRUPT, "no batch starts here");
    return LEAT_CORRUPT;
}

leat_status scanner_peek(struct scanner *scanner, struct batch_header *header,
                         const uint8_t **batch, leat_error *err)
{
    if (scanner->position >= scanner->end)
        return LEAT_END;
    LEAT_TRY(peek_header(scanner, header, err));
    LEAT_TRY(look(scanner, header->size, batch, err));
    if (!batch_crc_matches(*batch, header))
        return error_set(err, LEAT_CORRUPT, "the batch fails its CRC");
    return LEAT_OK;
}

leat_status scanner_skip_damage(struct scanner *scanner, int64_t min_offset, leat_error *err)
{
    while (++scanner->position < scanner->end) {
        struct batch_header header;
        const uint8_t *batch = NULL;
        leat_error cause;
        leat_status status = peek_header(scanner, &header, NULL);
        if (status == LEAT_CORRUPT || (status == LEAT_OK && header.base_offset < min_offset))
            continue;
        status = scanner_peek(scanner, &header, &batch, &cause);
        if (status != LEAT_CORRUPT)
            return status == LEAT_OK ? LEAT_OK : error_copy(err, &cause);
    }
    scanner->position = scanner->end;
    return LEAT_OK;
}

void scanner_free(struct scanner *scanner)
{
    buffer_free(&scanner->window);
}
