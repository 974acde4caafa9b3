streaminclude_HEADERS += client/include/leat/stream/pattern.h
