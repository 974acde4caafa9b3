libgateway_la_SOURCES +=
