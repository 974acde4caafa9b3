libclient_la_SOURCES +=
