libstorage_la_SOURCES +=
