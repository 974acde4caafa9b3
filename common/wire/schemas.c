/* The tables that the codec walks, built from the definitions in messages/. */
#include "common/wire/messages.h"

#define STRUCT WIRE_DEFINE
#include "common/wire/messages/all.def"
#undef STRUCT

static const struct api apis[API_KEY_LIMIT] = {
#define API(constant, prefix, name, key, ...) \
    [key] = {#name, key, __VA_ARGS__, &prefix##_request_schema, &prefix##_response_schema},
#include "common/wire/messages/apis.def"
#undef API
};

const struct api *api_find(int key)
{
    return key >= 0 && key < API_KEY_LIMIT && apis[key].name != NULL ? &apis[key] : NULL;
}
