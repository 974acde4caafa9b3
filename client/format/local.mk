libformat_la_SOURCES += \
	client/format/calendar.c \
	client/format/calendar.h \
	client/format/excerpt.c \
	client/format/excerpt.h \
	client/format/json_write.c \
	client/format/json_write.h \
	client/format/number.c \
	client/format/number.h \
	client/format/scan.h \
	client/format/time_text.c \
	client/format/time_text.h \
	client/format/time_zone.c \
	client/format/time_zone.h \
	client/format/timestamp.c \
	client/format/timestamp.h \
	client/format/utf8.c \
	client/format/utf8.h
