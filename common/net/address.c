/* Addresses as people write them. */
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/net/loop.h"

#include <stdio.h>

/* `port` is left null if there is none. */
static bool split(leat_bytes text, leat_bytes *host, leat_bytes *port)
{
    const uint8_t *end = text.data + text.size;
    const uint8_t *colon = memchr(text.data, ':', text.size);
    *host = text;
    if (text.data[0] == '[') {
        const uint8_t *bracket = memchr(text.data, ']', text.size);
        if (bracket == NULL || bracket == text.data + 1 || (bracket + 1 < end && bracket[1] != ':'))
            return false;
        *host = bytes_of(text.data + 1, (size_t)(bracket - text.data) - 1);
        colon = bracket + 1 < end ? bracket + 1 : NULL;
    } else if (colon != memrchr(text.data, ':', text.size)) {
        /* An IPv6 host alone, unless it is rather a name with a colon too many. */
        return memmem(text.data, text.size, "::", 2) != NULL ||
               text.size >= sizeof "1:2:3:4:5:6:7:8" - 1;
    } else if (colon != NULL) {
        host->size = (size_t)(colon - text.data);
    }
    if (colon != NULL)
        *port = bytes_of(colon + 1, (size_t)(end - colon) - 1);
    return true;
}

static bool is_host(leat_bytes host)
{
    bool is_ipv6 = memchr(host.data, ':', host.size) != NULL;
    for (size_t i = 0; i < host.size; i++) {
        uint8_t byte = host.data[i];
        if (is_ipv6 && byte == '%')
            is_ipv6 = false; /* The name of an interface follows. */
        else if (byte <= ' ' || strchr("/[],@", byte) != NULL ||
                 (is_ipv6 && strchr("0123456789abcdefABCDEF:.", byte) == NULL))
            return false;
    }
    return true;
}

leat_status address_parse(leat_bytes text, uint16_t default_port, struct address *address,
                          leat_error *err)
{
    leat_bytes host;
    leat_bytes port = {0};
    text = text_trim(text);
    if (text.size == 0 || !split(text, &host, &port) || !is_host(host))
        return error_set(err, LEAT_INVALID,
                         "\"%.*s\" is not an address; write HOST:PORT, or [HOST]:PORT for IPv6",
                         BYTES_ARG(text));
    if (host.size >= sizeof address->host)
        return error_set(err, LEAT_INVALID,
                         "a host name has at most %zu bytes, and this one has %zu",
                         sizeof address->host - 1, host.size);
    int64_t number = default_port;
    if (port.data != NULL && (!text_to_i64(port, &number) || number < 0 || number > UINT16_MAX))
        return error_set(err, LEAT_INVALID, "the port in \"%.*s\" must be a number up to 65535",
                         BYTES_ARG(text));
    if (host.size == 0)
        host = leat_str("0.0.0.0");
    *address = (struct address){.port = (uint16_t)number};
    memcpy(address->host, host.data, host.size);
    return LEAT_OK;
}

bool address_is_any(const struct address *address)
{
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out;
    bool is_ipv6 = strchr(address->host, ':') != NULL;
    snprintf(out.text, sizeof out.text, is_ipv6 ? "[%s]:%u" : "%s:%u", address->host,
             (unsigned)address->port);
    return out;
}
