streaminclude_HEADERS += client/include/leat/stream/window.h
libstream_la_SOURCES += \
	client/stream/window/counted.c \
	client/stream/window/fixed.c \
	client/stream/window/fixed.h \
	client/stream/window/fixed_add.c \
	client/stream/window/grid.c \
	client/stream/window/operators.h \
	client/stream/window/pane.c \
	client/stream/window/pane.h \
	client/stream/window/panes.c \
	client/stream/window/panes.h \
	client/stream/window/slices.c \
	client/stream/window/slices.h \
	client/stream/window/spaces.h \
	client/stream/window/summarise.c \
	client/stream/window/triggered.c \
	client/stream/window/window_plan.c \
	client/stream/window/window_plan.h
