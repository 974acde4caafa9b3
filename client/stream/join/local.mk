streaminclude_HEADERS += client/include/leat/stream/join.h
