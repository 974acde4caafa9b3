libcommon_la_SOURCES += \
	common/wire/batch.c \
	common/wire/batch.h \
	common/wire/codec.h \
	common/wire/compression.c \
	common/wire/compression.h \
	common/wire/decode.c \
	common/wire/encode.c \
	common/wire/field.h \
	common/wire/frame.c \
	common/wire/kafka_error.c \
	common/wire/kafka_error.h \
	common/wire/kafka_errors.def \
	common/wire/messages.h \
	common/wire/messages/all.def \
	common/wire/messages/apis.def \
	common/wire/messages/cluster.def \
	common/wire/messages/configs.def \
	common/wire/messages/groups.def \
	common/wire/messages/offsets.def \
	common/wire/messages/records.def \
	common/wire/messages/topics.def \
	common/wire/record.c \
	common/wire/record.h \
	common/wire/schema.h \
	common/wire/schemas.c \
	common/wire/varint.h
