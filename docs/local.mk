dist_doc_DATA +=
dist_doc_DATA += docs/formats.md
dist_doc_DATA += docs/settings.md
dist_doc_DATA += docs/compatibility.md
dist_doc_DATA += docs/benchmarks.md
dist_doc_DATA += docs/commands.md
dist_man_MANS += docs/leat.1
dist_doc_DATA += docs/monitoring.md
