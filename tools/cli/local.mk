# What the commands share.
libcli_la_SOURCES += \
	tools/cli/command.c tools/cli/command.h \
	tools/cli/flags.c tools/cli/flags.h \
	tools/cli/help.c tools/cli/help.h \
	tools/cli/listing.c tools/cli/listing.h \
	tools/cli/output.c tools/cli/output.h \
	tools/cli/progress.c tools/cli/progress.h \
	tools/cli/render.c tools/cli/render.h \
	tools/cli/session.c tools/cli/session.h \
	tools/cli/signals.c tools/cli/signals.h

# The commands.
libcli_la_SOURCES += \
	tools/cli/bench.c \
	tools/cli/cluster_recover.c \
	tools/cli/bench_load.c tools/cli/bench_load.h \
	tools/cli/bench_run.c tools/cli/bench_run.h \
	tools/cli/cluster.c tools/cli/cluster.h tools/cli/cluster_status.c \
	tools/cli/consume.c tools/cli/consume.h tools/cli/consume_loop.c \
	tools/cli/diagnosis.c tools/cli/diagnosis.h \
	tools/cli/group.c tools/cli/group.h tools/cli/group_describe.c tools/cli/group_reset.c \
	tools/cli/job.c tools/cli/job.h tools/cli/job_describe.c tools/cli/job_reset.c \
	tools/cli/job_snapshot.c \
	tools/cli/lag.c tools/cli/lag.h \
	tools/cli/ledger.c tools/cli/ledger.h \
	tools/cli/lookup.c tools/cli/lookup.h \
	tools/cli/mirror.c \
	tools/cli/moves.c tools/cli/moves.h \
	tools/cli/produce.c tools/cli/produce.h tools/cli/produce_follow.c tools/cli/produce_input.c \
	tools/cli/produce_bookmark.c tools/cli/produce_bookmark.h \
	tools/cli/produce_rotation.c tools/cli/produce_rotation.h \
	tools/cli/produce_sender.c tools/cli/produce_sender.h \
	tools/cli/produce_tail.c tools/cli/produce_tail.h \
	tools/cli/shell.c tools/cli/shell.h \
	tools/cli/sink.c tools/cli/sink.h \
	tools/cli/topic.c tools/cli/topic.h tools/cli/topic_describe.c tools/cli/topic_trim.c \
	tools/cli/topic_move.c tools/cli/topic_move.h \
	tools/cli/transaction.c tools/cli/transaction.h tools/cli/transaction_abort.c \
	tools/cli/where.c tools/cli/where.h

# The commands that reach the broker and its files.
libcli_la_SOURCES += \
	tools/cli/log.c tools/cli/log.h tools/cli/log_dump.c tools/cli/log_folder.c \
	tools/cli/log_metadata.c \
	tools/cli/serve.c tools/cli/serve_machine.c tools/cli/serve_machine.h
libcli_la_SOURCES += tools/cli/serve_http.c tools/cli/serve_http.h

# The one program. It holds all our code, so it runs without libleat installed.
bin_PROGRAMS += leat
leat_SOURCES = tools/cli/main.c
leat_LDADD = $(ALL_LIBS)
