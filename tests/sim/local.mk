# Simulated time, workers, disk, loops and network. Unit tests link these too.
check_LTLIBRARIES += libsim.la
libsim_la_SOURCES = \
	tests/sim/disk.c tests/sim/disk.h tests/sim/disk_internal.h \
	tests/sim/disk_blocks.c tests/sim/disk_names.c \
	tests/sim/loop.c tests/sim/loop_internal.h \
	tests/sim/network.c tests/sim/network.h \
	tests/sim/schedule.c tests/sim/schedule.h \
	tests/sim/workers.c tests/sim/workers.h

# The real broker and libleat in that world.
SIM_WORLD = \
	tests/sim/admin.c tests/sim/audit.c tests/sim/audit_trades.c \
	tests/sim/clients.c tests/sim/compare.c tests/sim/copiers.c \
	tests/sim/history.c tests/sim/history.h \
	tests/sim/insides.c tests/sim/insides.h \
	tests/sim/on_disk.c tests/sim/promise.c tests/sim/raft_facts.c \
	tests/sim/taps.c tests/sim/taps.h tests/sim/taps_txn.c \
	tests/sim/traders.c tests/sim/trades.c tests/sim/trades.h \
	tests/sim/keeper.c tests/sim/node.c tests/sim/node.h \
	tests/sim/operate.c tests/sim/probe.c tests/sim/probe.h tests/sim/survey.c \
	tests/sim/swarm.c tests/sim/swarm.h tests/sim/swarm_internal.h \
	tests/sim/swarm_draw.c tests/sim/swarm_faults.c tests/sim/swarm_operator.c \
	tests/sim/tally.c tests/sim/tally.h tests/sim/tallies.def \
	tests/sim/world.c tests/sim/world.h
SIM_TAPS = -Wl,--wrap=quorum_open,--wrap=replication_assign,--wrap=partition_append \
	-Wl,--wrap=log_unlock,--wrap=log_append,--wrap=log_append_copy,--wrap=log_truncate \
	-Wl,--wrap=partition_view,--wrap=partition_aborted,--wrap=group_write_marker \
	-Wl,--wrap=partition_was_aborted,--wrap=partition_forget_markers,--wrap=txn_entry_store

check_PROGRAMS += test-sim
TESTS += test-sim
test_sim_LDADD = libsim.la $(HARNESS_LIBS) libclient.la $(BROKER_LIBS)
test_sim_LDFLAGS = $(AM_LDFLAGS) $(SIM_TAPS)
test_sim_SOURCES = $(SIM_WORLD) \
	tests/sim/cast.c tests/sim/cast.h tests/sim/runs.c tests/sim/runs.h \
	tests/sim/story.c tests/sim/story.h \
	tests/sim/crash_test.c tests/sim/damage_test.c tests/sim/disk_test.c \
	tests/sim/epochs_test.c tests/sim/failover_test.c tests/sim/in_sync_test.c \
	tests/sim/joining_test.c tests/sim/rolling_test.c tests/sim/stall_test.c \
	tests/sim/deals.c tests/sim/deals.h tests/sim/deals_producer.c tests/sim/deals_reader.c \
	tests/sim/txn_log_test.c tests/sim/txn_random_test.c tests/sim/txn_standing_test.c \
	tests/sim/txn_limits_test.c tests/sim/txn_planted_test.c tests/sim/txn_test.c \
	tests/sim/quorum_test.c tests/sim/upkeep_test.c \
	tests/sim/folder_test.c tests/sim/planted_test.c tests/sim/swarm_test.c

# For long runs: tools/check swarm.
check_PROGRAMS += swarm
swarm_LDADD = libsim.la libclient.la $(BROKER_LIBS)
swarm_LDFLAGS = $(AM_LDFLAGS) $(SIM_TAPS)
swarm_SOURCES = $(SIM_WORLD) tests/sim/swarm_main.c

# Stream jobs in that world.
check_PROGRAMS += test-sim-job
TESTS += test-sim-job
test_sim_job_LDADD = libsim.la $(HARNESS_LIBS) libstream.la libformat.la libclient.la $(BROKER_LIBS)
test_sim_job_LDFLAGS = $(AM_LDFLAGS) $(SIM_TAPS) \
	-Wl,--wrap=trimmer_note_manifest,--wrap=inquire,--wrap=stint_step,--wrap=leat_send \
	-Wl,--wrap=leat_subscribe,--wrap=task_transactional_id,--wrap=consumer_vouch \
	-Wl,--wrap=journal_sum_record,--wrap=journal_play,--wrap=courier_flush,--wrap=chain_admits \
	-Wl,--wrap=flow_end_epoch,--wrap=crossing_flush,--wrap=state_snapshot
test_sim_job_SOURCES = $(SIM_WORLD) tests/sim/runs.c tests/sim/runs.h \
	tests/sim/job.c tests/sim/job.h tests/sim/job_clients.c tests/sim/job_machines.c \
	tests/sim/job_model.c tests/sim/job_model.h tests/sim/job_pipeline.c tests/sim/job_taps.c \
	tests/sim/job_planted_test.c tests/sim/job_steps_test.c tests/sim/job_story_test.c \
	tests/sim/job_swarm_test.c
