EXTRA_DIST += tests/rdkafka
