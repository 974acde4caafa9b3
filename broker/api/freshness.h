/* Lets a request wait until this node knows what the cluster knows. Without that a node that is a
 * moment behind would call a new topic unknown, or answer for a partition that another now leads.
 * A lone voter is never behind, so on it nothing here waits or changes threads.
 *
 * A function that returns false has taken the request, and calls `handler` with it later, on the
 * loop that it was on. The same call then returns true, and request->freshness says how it went. */
#pragma once

#include "broker/node.h"

struct lobby *lobby_new(struct broker *broker);
/* The requests that it holds are not its to free. */
void lobby_free(struct lobby *lobby);

enum patience {
    PATIENCE_SHORT, /* The client is likely to be better served elsewhere. */
    PATIENCE_LONG,  /* Enough for a new controller to be elected. */
};

/* Whether waiting could tell this request anything more. It cannot on a node without a lease. */
bool freshness_is_open(struct request *request);
/* If so: takes the request until this node has applied every change that was committed before. */
void request_catch_up(struct request *request, enum patience patience,
                      void (*handler)(struct request *request));
/* Those two together. */
MUST_USE bool await_latest(struct request *request, enum patience patience,
                           void (*handler)(struct request *request));
/* For a request that asks where things are. It also waits for a lease, and for the successors of a
 * node that has just gone down. If no lease comes it hangs up, so that the client asks another. */
MUST_USE bool await_overview(struct request *request, void (*handler)(struct request *request));
