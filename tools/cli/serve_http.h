/* The HTTP port of `leat serve`. It opens before the broker does, so that a probe is answered all
 * through a long recovery. */
#pragma once

#include "broker/broker.h"

struct http_port;

/* Reads the value of --http, which is NULL if that was not given. `*wanted` is false for "off". */
MUST_USE leat_status http_port_choose(const char *flag, const struct address *kafka, bool *wanted,
                                      struct address *address, leat_error *err);
MUST_USE leat_status http_port_open(const struct address *address, struct http_port **port,
                                    leat_error *err);
struct address http_port_address(const struct http_port *port);
/* From any thread: the broker now answers requests. */
void http_port_serve(struct http_port *port, struct broker *broker);
/* After broker_halt(), and before the loops' last tasks are run. */
void http_port_close(struct http_port *port);
