/* Lets an allocator of our own tell AddressSanitizer which of its bytes are in use. */
#pragma once

/* clang ships this header in a package of its own, which only sanitized builds need. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size) ((void)(memory), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(memory, size) ((void)(memory), (void)(size))
#endif
