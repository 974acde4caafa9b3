libgateway_la_SOURCES += \
	tools/gateway/gateway.c \
	tools/gateway/gateway.h \
	tools/gateway/routes.c \
	tools/gateway/routes.h \
	tools/gateway/visitors.c \
	tools/gateway/visitors.h
