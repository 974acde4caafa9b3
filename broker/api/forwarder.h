/* Has the requests whose place is CONTROLLER served by the node that decides, whichever node they
 * came to. Lives on the control loop.
 *
 *   F1  A request is sent again only after a node has said that it did not carry it out. One whose
 *       answer is lost ends with REQUEST_TIMED_OUT, and one that found no taker with
 *       NOT_CONTROLLER.
 *   F2  A client is answered once this node has applied what its request changed, or its time is
 * up. F3  What another node forwards is checked like a client's frame, and never forwarded again.
 */
#pragma once

#include "broker/node.h"

/* broker->peers is open, and not yet started. */
struct forwarder *forwarder_new(struct broker *broker);
/* The requests that it holds are not its to free. */
void forwarder_free(struct forwarder *forwarder);

/* Takes a decoded request, and sees to it that it is answered. */
void forwarder_route(struct request *request);
/* For a request whose handler has run here, but found that this node no longer decides. */
void forwarder_reroute(struct request *request);
