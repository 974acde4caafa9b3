dist_doc_DATA +=
dist_doc_DATA += docs/formats.md
dist_doc_DATA += docs/settings.md
dist_doc_DATA += docs/compatibility.md docs/requests.md
dist_doc_DATA += docs/benchmarks.md
dist_doc_DATA += docs/commands.md
dist_man_MANS += docs/leat.1
dist_doc_DATA += docs/monitoring.md
dist_doc_DATA += docs/files.md
dist_doc_DATA += docs/architecture.md docs/guarantees.md
dist_doc_DATA += docs/testing.md docs/transactions.md
dist_doc_DATA += docs/library.md
dist_man_MANS += docs/leat.3
dist_doc_DATA += docs/cluster.md docs/mirror.md docs/replication.md

streamdocdir = $(docdir)/streams
dist_streamdoc_DATA = \
	docs/streams/aggregates.md \
	docs/streams/connectors.md \
	docs/streams/jobs.md \
	docs/streams/joins.md \
	docs/streams/patterns.md \
	docs/streams/pipelines.md \
	docs/streams/recovery.md \
	docs/streams/semantics.md \
	docs/streams/state.md \
	docs/streams/tutorial.md \
	docs/streams/windows.md
