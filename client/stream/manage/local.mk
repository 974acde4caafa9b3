streaminclude_HEADERS += client/include/leat/stream/manage.h
libstream_la_SOURCES += \
	client/stream/manage/describe.c \
	client/stream/manage/desk.c client/stream/manage/desk.h \
	client/stream/manage/desk_write.c \
	client/stream/manage/epochs.c client/stream/manage/epochs.h \
	client/stream/manage/point.c client/stream/manage/point.h \
	client/stream/manage/point_search.c \
	client/stream/manage/reset.c \
	client/stream/manage/snapshots.c \
	client/stream/manage/steer.c client/stream/manage/steer.h
