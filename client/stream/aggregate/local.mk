streaminclude_HEADERS += client/include/leat/stream/aggregate.h
libstream_la_SOURCES += \
	client/stream/aggregate/aggregate.h \
	client/stream/aggregate/aggregation.c \
	client/stream/aggregate/distinct.c \
	client/stream/aggregate/exact.c \
	client/stream/aggregate/exact.h \
	client/stream/aggregate/extremes.c \
	client/stream/aggregate/functions.h \
	client/stream/aggregate/multiset.c \
	client/stream/aggregate/multiset.h \
	client/stream/aggregate/outlet.c \
	client/stream/aggregate/outlet.h \
	client/stream/aggregate/own.c \
	client/stream/aggregate/ranks.c \
	client/stream/aggregate/running.c \
	client/stream/aggregate/running.h \
	client/stream/aggregate/sums.c \
	client/stream/aggregate/tally.c \
	client/stream/aggregate/tally.h
