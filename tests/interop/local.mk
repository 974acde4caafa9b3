EXTRA_DIST += tests/interop
