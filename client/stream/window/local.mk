streaminclude_HEADERS += client/include/leat/stream/window.h
libstream_la_SOURCES += client/stream/window/grid.c
libstream_la_SOURCES += client/stream/window/window_plan.c client/stream/window/window_plan.h
