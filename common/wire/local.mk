libcommon_la_SOURCES += \
	common/wire/batch.h \
	common/wire/codec.h \
	common/wire/compression.h \
	common/wire/kafka_error.h \
	common/wire/messages.h \
	common/wire/messages/all.def \
	common/wire/messages/apis.def \
	common/wire/messages/cluster.def \
	common/wire/messages/configs.def \
	common/wire/messages/groups.def \
	common/wire/messages/offsets.def \
	common/wire/messages/records.def \
	common/wire/messages/topics.def \
	common/wire/record.h \
	common/wire/schema.h
