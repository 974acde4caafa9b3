/* Accepts connections on the control loop, and deals them out to the loops. */
#pragma once

#include "broker/node.h"

/* Binds the port and sets broker->advertised. Connections wait until server_start(). */
MUST_USE leat_status server_open(struct broker *broker, struct server **server, leat_error *err);
void server_start(struct server *server);
struct address server_address(const struct server *server);
void server_free(struct server *server);
