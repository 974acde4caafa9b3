libcommon_la_SOURCES += \
	common/base/arena.h \
	common/base/base.h \
	common/base/buffer.h \
	common/base/bytes.h \
	common/base/clock.h \
	common/base/crc32c.h \
	common/base/error.h \
	common/base/fs.h \
	common/base/histogram.h \
	common/base/list.h \
	common/base/logger.h \
	common/base/properties.h \
	common/base/reader.h \
	common/base/rng.h \
	common/base/table.h \
	common/base/text.h \
	common/base/uuid.h \
	common/base/workers.h
