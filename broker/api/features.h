/* Kafka's feature levels. Leat has one feature, at one level. */
#pragma once

#include "broker/api/handlers.h"

void features_list(struct request *request, struct api_versions_response *response);
