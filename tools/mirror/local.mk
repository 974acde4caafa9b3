libcli_la_SOURCES += \
	tools/mirror/atlas.c \
	tools/mirror/attach.c \
	tools/mirror/copier.c \
	tools/mirror/copier.h \
	tools/mirror/groups.c \
	tools/mirror/promote.c \
	tools/mirror/reading.c \
	tools/mirror/settings.c \
	tools/mirror/shifts.c \
	tools/mirror/shifts.h \
	tools/mirror/state.h \
	tools/mirror/survey.c \
	tools/mirror/to_kafka.c \
	tools/mirror/to_leat.c \
	tools/mirror/visits.c
