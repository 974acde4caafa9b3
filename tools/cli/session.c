#include "tools/cli/session.h"

#include "common/base/error.h"
#include "common/base/properties.h"
#include "tools/cli/output.h"
#include "tools/cli/signals.h"

static leat_status take_property(void *context, const char *name, const char *value,
                                 leat_error *err)
{
    struct session *session = context;
    const char *kept = (const char *)arena_copy(&session->text, leat_str(value)).data;
    leat_error cause;
    leat_status status =
        leat_set_property(&session->options, &session->subscription, name, kept, &cause);
    if (status == LEAT_UNSUPPORTED)
        output_note("warning: %s", cause.message);
    else if (status != LEAT_OK)
        return error_copy(err, &cause);
    return LEAT_OK;
}

leat_status session_configure(struct session *session, const struct invocation *call,
                              leat_error *err)
{
    session->options.size = sizeof session->options;
    session->subscription.size = sizeof session->subscription;
    if (call->connect.config != NULL)
        LEAT_TRY(properties_read(call->connect.config, take_property, session, err));
    if (session->options.transactional_id != NULL)
        return error_set(
            err, LEAT_INVALID,
            "transactional.id asks for transactions, which commands do not make; remove it");
    if (call->connect.brokers != NULL)
        session->options.brokers = call->connect.brokers;
    return LEAT_OK;
}

static void log_warnings(void *context, leat_log_level level, const char *line)
{
    (void)context;
    if (level <= LEAT_LOG_WARNING)
        output_note("warning: %s", line);
}

leat_status session_connect(struct session *session, leat_error *err)
{
    if (session->options.on_log == NULL)
        session->options.on_log = log_warnings;
    leat_error cause;
    leat_status status = leat_connect(NULL, &session->options, &session->client, &cause);
    if (status == LEAT_NETWORK)
        return error_set(err, status, "%s (-b or LEAT_BROKERS sets the address)", cause.message);
    return status == LEAT_OK ? LEAT_OK : error_copy(err, &cause);
}

static void stop_client(void *client)
{
    leat_stop(client);
}

void session_stop_on_signal(struct session *session)
{
    signals_catch(stop_client, session->client);
}

void session_close(struct session *session)
{
    if (signals_fd() >= 0)
        signals_catch(NULL, NULL);
    leat_close(session->client);
    session->client = NULL;
    arena_free(&session->text);
}

leat_status session_run(struct invocation *call, session_work *work, leat_error *err)
{
    struct session session = {0};
    leat_status status = session_configure(&session, call, err);
    if (status == LEAT_OK)
        status = session_connect(&session, err);
    if (status == LEAT_OK)
        status = work(session.client, call, err);
    session_close(&session);
    return status;
}
