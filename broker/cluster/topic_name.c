#include "broker/cluster/topic_name.h"

static bool is_legal(uint8_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
}

const char *topic_name_fault(leat_bytes name)
{
    if (name.size == 0 || name.size > TOPIC_NAME_MAX)
        return "a topic's name must have 1 to 249 characters";
    if (bytes_is(name, ".") || bytes_is(name, ".."))
        return "a topic cannot be named '.' or '..'";
    for (size_t i = 0; i < name.size; i++) {
        if (!is_legal(name.data[i]))
            return "a topic's name may have only ASCII letters, digits, '.', '_' and '-'";
    }
    return NULL;
}

bool topic_name_is_internal(leat_bytes name)
{
    return bytes_is(name, OFFSETS_TOPIC) || bytes_is(name, TRANSACTIONS_TOPIC) ||
           bytes_is(name, "__share_group_state");
}

bool topic_name_is_reserved(leat_bytes name)
{
    if (name.size > TOPIC_NAME_MAX)
        return false;
    uint8_t space[TOPIC_NAME_MAX];
    leat_bytes folded = topic_name_fold(name, space);
    return topic_name_is_internal(folded) || bytes_is(folded, "__cluster_metadata");
}

leat_bytes topic_name_fold(leat_bytes name, uint8_t *into)
{
    for (size_t i = 0; i < name.size; i++)
        into[i] = name.data[i] == '.' ? '_' : name.data[i];
    return bytes_of(into, name.size);
}
