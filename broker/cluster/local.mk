libbroker_la_SOURCES +=
