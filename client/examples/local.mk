# Built against the shared library, so that they can use only what it exports.
noinst_PROGRAMS += \
	client/examples/abc_pattern \
	client/examples/admin \
	client/examples/connected_components \
	client/examples/dns_flood \
	client/examples/event_loop \
	client/examples/first \
	client/examples/group \
	client/examples/pipeline_test \
	client/examples/produce \
	client/examples/replay \
	client/examples/sensor_temperature \
	client/examples/taxi_rides \
	client/examples/transform \
	client/examples/trending_hashtags \
	client/examples/word_count
client_examples_abc_pattern_SOURCES = client/examples/abc_pattern.c
client_examples_abc_pattern_LDADD = libleat.la
client_examples_admin_SOURCES = client/examples/admin.c
client_examples_admin_LDADD = libleat.la
client_examples_connected_components_SOURCES = client/examples/connected_components.c
client_examples_connected_components_LDADD = libleat.la
client_examples_dns_flood_SOURCES = client/examples/dns_flood.c
client_examples_dns_flood_LDADD = libleat.la
client_examples_event_loop_SOURCES = client/examples/event_loop.c
client_examples_event_loop_LDADD = libleat.la
client_examples_first_SOURCES = client/examples/first.c
client_examples_first_LDADD = libleat.la
client_examples_group_SOURCES = client/examples/group.c
client_examples_group_LDADD = libleat.la
client_examples_pipeline_test_SOURCES = client/examples/pipeline_test.c
client_examples_pipeline_test_LDADD = libleat.la
client_examples_produce_SOURCES = client/examples/produce.c
client_examples_produce_LDADD = libleat.la
client_examples_replay_SOURCES = client/examples/replay.c
client_examples_replay_LDADD = libleat.la
client_examples_sensor_temperature_SOURCES = client/examples/sensor_temperature.c
client_examples_sensor_temperature_LDADD = libleat.la
client_examples_taxi_rides_SOURCES = client/examples/taxi_rides.c
client_examples_taxi_rides_LDADD = libleat.la
client_examples_transform_SOURCES = client/examples/transform.c
client_examples_transform_LDADD = libleat.la
client_examples_trending_hashtags_SOURCES = client/examples/trending_hashtags.c
client_examples_trending_hashtags_LDADD = libleat.la
client_examples_word_count_SOURCES = client/examples/word_count.c
client_examples_word_count_LDADD = libleat.la

noinst_PROGRAMS += client/examples/hourly_sales
client_examples_hourly_sales_SOURCES = client/examples/hourly_sales.c
client_examples_hourly_sales_LDADD = libleat.la
