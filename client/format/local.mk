libformat_la_SOURCES +=
