#include "broker/settings/listeners.h"

#include "broker/settings/setting.h"
#include "common/base/error.h"
#include "common/base/text.h"

enum {
    KAFKA_PORT = 9092
};

struct listener_entry {
    leat_bytes name; /* Null for a plain HOST:PORT. */
    leat_bytes address;
};

/* Leaves what follows `separator` in `*text`. Null, changing nothing, if it is not there. */
static leat_bytes take_before(leat_bytes *text, const char *separator)
{
    size_t length = strlen(separator);
    const uint8_t *at = memmem(text->data, text->size, separator, length);
    if (at == NULL)
        return bytes_of(NULL, 0);
    leat_bytes before = bytes_of(text->data, (size_t)(at - text->data));
    *text = bytes_of(at + length, text->size - before.size - length);
    return text_trim(before);
}

static bool is_for_controllers(const struct listener_lists *lists, leat_bytes name)
{
    leat_bytes rest = lists->controller_names;
    for (leat_bytes each; name.size > 0 && comma_list_next(&rest, &each);) {
        if (text_equal_ignoring_case(each, name))
            return true;
    }
    return false;
}

static leat_status check_is_plain(const struct listener_lists *lists, leat_bytes name,
                                  leat_error *err)
{
    if (name.data == NULL)
        return LEAT_OK;
    leat_bytes protocol = name;
    leat_bytes rest = lists->protocols;
    for (leat_bytes pair; comma_list_next(&rest, &pair);) {
        if (text_equal_ignoring_case(take_before(&pair, ":"), name))
            protocol = text_trim(pair);
    }
    if (text_equal_ignoring_case(protocol, leat_str("PLAINTEXT")))
        return LEAT_OK;
    return error_set(
        err, LEAT_UNSUPPORTED,
        "%.*s is not a PLAINTEXT listener, and this build has no TLS or SASL: to serve "
        "without them, name it PLAINTEXT or map it so in "
        "listener.security.protocol.map",
        BYTES_ARG(name));
}

/* `found->address` stays null if the list has no entry for clients. */
static leat_status find_client_entry(const struct listener_lists *lists, leat_bytes list,
                                     struct listener_entry *found, leat_error *err)
{
    for (leat_bytes item; list.size > 0 && comma_list_next(&list, &item);) {
        leat_bytes name = take_before(&item, "://");
        if (is_for_controllers(lists, name))
            continue;
        LEAT_TRY(check_is_plain(lists, name, err));
        if (found->address.data != NULL)
            return error_set(err, LEAT_UNSUPPORTED,
                             "there is one listener for clients: keep either %.*s or %.*s",
                             BYTES_ARG(found->address), BYTES_ARG(item));
        *found = (struct listener_entry){name, item};
    }
    return LEAT_OK;
}

static bool has_no_host(leat_bytes address)
{
    return address.size > 0 && address.data[0] == ':' &&
           memchr(address.data + 1, ':', address.size - 1) == NULL;
}

/* An empty host means every interface, as it does to Kafka. */
static leat_status parse_entry(leat_bytes text, uint16_t default_port, struct address *address,
                               leat_error *err)
{
    struct buffer whole = {0};
    buffer_format(&whole, "%s%.*s", has_no_host(text) ? "0.0.0.0" : "", BYTES_ARG(text));
    leat_status status = address_parse(buffer_bytes(&whole), default_port, address, err);
    buffer_free(&whole);
    return status;
}

static leat_status resolve_listen(const struct listener_lists *lists, struct listener_entry *entry,
                                  struct address *listen, leat_error *err)
{
    LEAT_TRY(find_client_entry(lists, lists->listeners, entry, err));
    if (entry->address.data == NULL)
        return error_set(err, LEAT_INVALID,
                         "none is for clients: add one, such as PLAINTEXT://127.0.0.1:9092");
    return parse_entry(entry->address, KAFKA_PORT, listen, err);
}

static leat_status resolve_advertised(const struct listener_lists *lists, leat_bytes listen_name,
                                      uint16_t listen_port, struct address *advertise,
                                      leat_error *err)
{
    struct listener_entry entry = {0};
    LEAT_TRY(find_client_entry(lists, lists->advertised, &entry, err));
    if (entry.address.data == NULL)
        return LEAT_OK;
    if (entry.name.data != NULL && listen_name.data != NULL &&
        !text_equal_ignoring_case(entry.name, listen_name))
        return error_set(err, LEAT_INVALID, "there is no listener named %.*s: name it %.*s",
                         BYTES_ARG(entry.name), BYTES_ARG(listen_name));
    LEAT_TRY(parse_entry(entry.address, listen_port, advertise, err));
    if (has_no_host(entry.address) && advertise->port == listen_port)
        *advertise = (struct address){0};
    if (address_is_any(advertise))
        return error_set(err, LEAT_INVALID,
                         "clients cannot connect to %.*s: give a host that they can reach",
                         BYTES_ARG(entry.address));
    return LEAT_OK;
}

leat_status listeners_resolve(const struct listener_lists *lists, struct address *listen,
                              struct address *advertise, leat_error *err)
{
    struct listener_entry entry = {0};
    leat_error cause;
    *advertise = (struct address){0};
    if (resolve_listen(lists, &entry, listen, &cause) != LEAT_OK)
        return error_set(err, cause.status, "listeners: %s", cause.message);
    if (resolve_advertised(lists, entry.name, listen->port, advertise, &cause) != LEAT_OK)
        return error_set(err, cause.status, "advertised.listeners: %s", cause.message);
    return LEAT_OK;
}
