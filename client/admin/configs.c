/* The settings of topics and brokers. */
#include "client/admin/admin.h"

#include "client/core/result.h"
#include "client/core/topic_name.h"
#include "common/base/error.h"
#include "common/base/text.h"
#include "common/wire/kafka_error.h"

#include <stdlib.h>

#define DESCRIBE_CONFIGS_VERSION 4
#define ALTER_CONFIGS_VERSION 1

enum {
    OPERATION_SET = 0,
    OPERATION_DELETE = 1,
};

#define DEFINE_ERROR_IN(name)                                         \
    static int error_in_##name(const void *body, leat_bytes *message) \
    {                                                                 \
        const struct name##_response *response = body;                \
        if (response->resources.count != 1)                           \
            return KAFKA_UNKNOWN_SERVER_ERROR;                        \
        *message = response->resources.items->message;                \
        return response->resources.items->error;                      \
    }
DEFINE_ERROR_IN(describe_configs)
DEFINE_ERROR_IN(incremental_alter_configs)

leat_status errand_check_settings(struct errand *errand, const leat_setting *settings, size_t count)
{
    if (settings == NULL && count > 0)
        return error_set(&errand->error, LEAT_INVALID,
                         "the list of settings is NULL but not empty");
    for (size_t i = 0; i < count; i++) {
        LEAT_TRY(name_check("setting", settings[i].name, &errand->error));
        if (leat_str(settings[i].value).size > INT16_MAX)
            return error_set(&errand->error, LEAT_INVALID, "the value of %s is over %d bytes long",
                             settings[i].name, INT16_MAX);
    }
    return LEAT_OK;
}

/* Only a broker itself knows its own settings. */
static leat_status route_to(struct errand *errand, leat_resource resource, const char *name,
                            struct call *call)
{
    if (resource == LEAT_RESOURCE_TOPIC)
        return topic_check_name(leat_str(name), &errand->error);
    if (resource == LEAT_RESOURCE_BROKER && name != NULL && name[0] == '\0')
        return LEAT_OK;
    int64_t id;
    if (resource != LEAT_RESOURCE_BROKER || !text_to_i64(leat_str(name), &id))
        return error_set(&errand->error, LEAT_INVALID, "name a topic, or a broker by its id");
    return errand_route_to_node(errand, id, call);
}

static bool is_own(leat_resource resource, const char *name, leat_config_source source)
{
    if (resource == LEAT_RESOURCE_TOPIC)
        return source == LEAT_SOURCE_TOPIC;
    if (name[0] == '\0')
        return source == LEAT_SOURCE_CLUSTER;
    return source == LEAT_SOURCE_BROKER || source == LEAT_SOURCE_START;
}

static const char *name_to_show(const char *name)
{
    return name == NULL ? "NULL" : name[0] == '\0' ? "\"\"" : name;
}

static int compare_configs(const void *a, const void *b)
{
    return strcmp((*(leat_config *const *)a)->name, (*(leat_config *const *)b)->name);
}

leat_status errand_describe_configs(struct errand *errand, leat_resource resource, const char *name,
                                    leat_configs **result)
{
    struct config_query query = {.type = (int8_t)resource, .name = leat_str(name)};
    struct describe_configs_request request = {.resources = {&query, 1}};
    struct call call = {.key = API_DESCRIBE_CONFIGS,
                        .max_version = DESCRIBE_CONFIGS_VERSION,
                        .request = &request,
                        .error_in = error_in_describe_configs};
    LEAT_TRY(route_to(errand, resource, name, &call));
    LEAT_TRY(errand_ask(errand, &call));

    const struct describe_configs_response *response = call.response;
    struct described_config_array said = response->resources.items->configs;
    leat_configs *configs = *result = result_new(sizeof *configs);
    *configs = (leat_configs){said.count, RESULT_LIST(configs, leat_config, said.count)};
    for (size_t i = 0; i < said.count; i++) {
        int8_t number = said.items[i].source;
        leat_config_source source = number > 0 && number <= LEAT_SOURCE_DEFAULT
                                        ? (leat_config_source)number
                                        : LEAT_SOURCE_UNKNOWN;
        *configs->items[i] = (leat_config){
            result_text(configs, said.items[i].name), result_text(configs, said.items[i].value),
            !is_own(resource, name, source), said.items[i].read_only, source};
    }
    qsort((void *)configs->items, configs->count, sizeof(leat_config *), compare_configs);
    return LEAT_OK;
}

leat_status leat_describe_configs(leat_client *client, leat_resource resource, const char *name,
                                  leat_configs **configs, leat_error *err)
{
    *configs = NULL;
    struct errand errand = errand_begin(client);
    return errand_end(&errand, errand_describe_configs(&errand, resource, name, configs), err,
                      "read the settings of %s", name_to_show(name));
}

static leat_status alter_configs(struct errand *errand, leat_resource resource, const char *name,
                                 const leat_setting *settings, size_t count)
{
    LEAT_TRY(errand_check_settings(errand, settings, count));
    struct config_edits edits = {(int8_t)resource,
                                 leat_str(name),
                                 {ARENA_NEW(&errand->arena, struct config_edit, count), count}};
    for (size_t i = 0; i < count; i++)
        edits.edits.items[i] =
            (struct config_edit){leat_str(settings[i].name),
                                 settings[i].value == NULL ? OPERATION_DELETE : OPERATION_SET,
                                 leat_str(settings[i].value)};
    struct incremental_alter_configs_request request = {.resources = {&edits, 1}};
    struct call call = {.route = ROUTE_CONTROLLER,
                        .key = API_INCREMENTAL_ALTER_CONFIGS,
                        .max_version = ALTER_CONFIGS_VERSION,
                        .request = &request,
                        .error_in = error_in_incremental_alter_configs};
    LEAT_TRY(route_to(errand, resource, name, &call));
    return errand_ask(errand, &call);
}

leat_status leat_alter_configs(leat_client *client, leat_resource resource, const char *name,
                               const leat_setting *settings, size_t count, leat_error *err)
{
    struct errand errand = errand_begin(client);
    return errand_end(&errand, alter_configs(&errand, resource, name, settings, count), err,
                      "change the settings of %s", name_to_show(name));
}
