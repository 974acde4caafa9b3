streaminclude_HEADERS += client/include/leat/stream/pattern.h
libstream_la_SOURCES += \
	client/stream/pattern/automaton.c \
	client/stream/pattern/automaton.h \
	client/stream/pattern/finder.c \
	client/stream/pattern/finder.h \
	client/stream/pattern/match.c \
	client/stream/pattern/match.h \
	client/stream/pattern/matcher.c \
	client/stream/pattern/matcher.h \
	client/stream/pattern/matcher_decide.c \
	client/stream/pattern/partial.h \
	client/stream/pattern/pattern_plan.c \
	client/stream/pattern/trail.h
