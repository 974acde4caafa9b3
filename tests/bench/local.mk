# The programs that tools/bench runs. They are built only on request.
BENCH_PROGS = bench-floor bench-libleat bench-librdkafka bench-load \
	bench-floor-sum bench-pipeline bench-sales
EXTRA_PROGRAMS += bench-floor bench-libleat bench-librdkafka bench-load \
	bench-floor-sum bench-pipeline bench-sales
.PHONY: bench-programs
bench-programs: $(BENCH_PROGS)

EXTRA_DIST += tests/bench/brokers.py tests/bench/lifecycle.py tests/bench/main.py \
	tests/bench/measure.py tests/bench/report.py tests/bench/session.py tests/bench/workloads.py \
	tests/bench/clusters.py tests/bench/replicated.py tests/bench/steady.py tests/bench/Steady.java \
	tests/bench/transactions.py tests/bench/Transact.java \
	tests/bench/engines.py tests/bench/sales.py tests/bench/stream_state.py tests/bench/streams.py \
	tests/bench/FlinkSql.java tests/bench/Resident.java tests/bench/StreamsTotals.java

BENCH_SUPPORT = tests/bench/support.c tests/bench/support.h
BENCH_LINK = tests/bench/link.c tests/bench/link.h $(BENCH_SUPPORT)
BENCH_CLIENT = tests/bench/client.c tests/bench/client.h $(BENCH_SUPPORT)
BENCH_SALES = tests/bench/sales.c tests/bench/sales.h $(BENCH_SUPPORT)

bench_floor_SOURCES = tests/bench/floor.c $(BENCH_LINK)
bench_floor_LDADD = $(COMMON_LIBS)

bench_load_SOURCES = tests/bench/load.c tests/bench/load.h tests/bench/load_produce.c \
	tests/bench/load_read.c tests/bench/load_requests.c tests/bench/load_tail.c \
	tests/bench/load_routes.c tests/bench/load_topics.c $(BENCH_LINK)
bench_load_LDADD = $(COMMON_LIBS)

bench_libleat_SOURCES = tests/bench/client_leat.c $(BENCH_CLIENT)
bench_libleat_LDADD = $(CLIENT_LIBS)

# Linked against the system's librdkafka, and run with a current one.
bench_librdkafka_SOURCES = tests/bench/client_rdkafka.c $(BENCH_CLIENT)
bench_librdkafka_LDADD = $(COMMON_LIBS) -lrdkafka

bench_floor_sum_SOURCES = tests/bench/floor_sum.c $(BENCH_SUPPORT)
bench_floor_sum_LDADD = $(COMMON_LIBS)

bench_pipeline_SOURCES = tests/bench/pipelines.c $(BENCH_SALES)
bench_pipeline_LDADD = $(STREAM_LIBS)

bench_sales_SOURCES = tests/bench/sales_tool.c tests/bench/sales_model.c $(BENCH_SALES)
bench_sales_LDADD = $(CLIENT_LIBS)
