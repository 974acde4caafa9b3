/* The features that ApiVersions lists, and UpdateFeatures. No level can change, so an update
 * succeeds only if it asks for what is so already, as a script that is run twice does. */
#include "broker/api/features.h"

#define TRANSACTION_FEATURE "transaction.version"
#define TRANSACTION_VERSION 2

enum {
    UPGRADE = 1,
    UNSAFE_DOWNGRADE = 3,
};

/* Clients take this as leave to use KIP-890's flow. A feature with a lowest level of 0 cannot be
 * listed as supported before version 4. */
void features_list(struct request *request, struct api_versions_response *response)
{
    leat_bytes name = leat_str(TRANSACTION_FEATURE);
    struct supported_feature *supported = ARENA_NEW(&request->arena, struct supported_feature, 1);
    struct finalized_feature *finalized = ARENA_NEW(&request->arena, struct finalized_feature, 1);
    *supported = (struct supported_feature){name, 0, TRANSACTION_VERSION};
    *finalized = (struct finalized_feature){name, TRANSACTION_VERSION, TRANSACTION_VERSION};
    response->supported_features =
        (struct supported_feature_array){supported, request->header.version >= 4};
    response->finalized_features = (struct finalized_feature_array){finalized, 1};
    response->features_epoch = 1;
}

static const char *fault_in(const struct feature_update *update)
{
    if (update->kind < UPGRADE || update->kind > UNSAFE_DOWNGRADE)
        return "the kind of update is unknown";
    if (!bytes_is(update->name, TRANSACTION_FEATURE))
        return "Leat has no such feature";
    return update->level == TRANSACTION_VERSION
               ? NULL
               : "Leat keeps it at level 2, at which clients of the lower levels work too";
}

void serve_update_features(struct request *request)
{
    struct feature_update_array updates =
        ((const struct update_features_request *)request->body)->updates;
    struct update_features_response *response = request->response;
    struct feature_outcome_array *rows = &response->features;
    rows->items = ARENA_NEW(&request->arena, struct feature_outcome, updates.count);
    for (size_t i = 0; i < updates.count; i++) {
        leat_bytes name = updates.items[i].name;
        const char *fault = fault_in(&updates.items[i]);
        if (fault != NULL) {
            response->error = KAFKA_INVALID_UPDATE_VERSION;
            response->message = arena_format(&request->arena, "%.*s: %s", (int)MIN(name.size, 100),
                                             (const char *)name.data, fault);
            rows->count = 0;
            break;
        }
        rows->items[rows->count++] = (struct feature_outcome){.name = name};
    }
    request_reply(request);
}
