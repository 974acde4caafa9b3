# Built against the shared library, so that they can use only what it exports.
noinst_PROGRAMS += \
	client/examples/admin \
	client/examples/event_loop \
	client/examples/first \
	client/examples/group \
	client/examples/produce \
	client/examples/replay \
	client/examples/transform
client_examples_admin_SOURCES = client/examples/admin.c
client_examples_admin_LDADD = libleat.la
client_examples_event_loop_SOURCES = client/examples/event_loop.c
client_examples_event_loop_LDADD = libleat.la
client_examples_first_SOURCES = client/examples/first.c
client_examples_first_LDADD = libleat.la
client_examples_group_SOURCES = client/examples/group.c
client_examples_group_LDADD = libleat.la
client_examples_produce_SOURCES = client/examples/produce.c
client_examples_produce_LDADD = libleat.la
client_examples_replay_SOURCES = client/examples/replay.c
client_examples_replay_LDADD = libleat.la
client_examples_transform_SOURCES = client/examples/transform.c
client_examples_transform_LDADD = libleat.la
