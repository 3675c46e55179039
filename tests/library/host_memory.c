/* Makes each host allocation fail in turn. This program's allocation functions replace the C library's, for libgpuk
 * too. */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "library/support/catalogue.h"

/* Counts down, and the allocation that finds it at 0 fails. */
static atomic_long allocations_before_failure = -1;

#ifndef __SANITIZE_ADDRESS__ /* which has replaced them already */

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name): glibc's own names
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t bytes);

static bool fails_now(void) {
    const bool fails = allocations_before_failure-- == 0;
    if (fails)
        errno = ENOMEM;
    return fails;
}

void *malloc(size_t bytes) {
    return fails_now() ? NULL : __libc_malloc(bytes);
}

void *calloc(size_t count, size_t size) {
    return fails_now() ? NULL : __libc_calloc(count, size);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
    *memory = fails_now() ? NULL : __libc_memalign(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

#endif

/* Returns whether the call got as far as allocation number `victim`. */
static bool fail_one_allocation(site *at, const catalogue_entry *entry, operands with, const void *expected,
                                long victim) {
    const gpuk_context_options options = {.backend = at->backend};
    gpuk_context *context = NULL;
    with.out = site_output(at, with.side * with.side, 8);

    allocations_before_failure = victim;
    gpuk_status status = gpuk_context_create(&context, &options);
    if (status == GPUK_OK)
        status = entry->call(context, &with);
    const bool reached = atomic_exchange(&allocations_before_failure, -1) < 0;

    if (status != GPUK_OK) {
        expect_status(status, GPUK_ERROR_MEMORY, "memory", entry->name, (int)victim);
        expect_status(entry->call(context ? context : at->context, &with), GPUK_OK, NULL, entry->name, (int)victim);
    }
    expect_same(site_fetch(at, with.out), expected, out_bytes(&with), 1, "%s, allocation %ld", entry->name, victim);
    gpuk_context_destroy(context);
    return reached;
}

static void each_failed_allocation_is_handled(site *at) {
#ifdef __SANITIZE_ADDRESS__
    skip();
#endif
    for (const catalogue_entry *entry = catalogue; entry->name; entry++) {
        const operands with = make_operands(at, 320, 1);
        const void *expected = reference_output(at, entry, with);
        long victim = 0;
        while (fail_one_allocation(at, entry, with, expected, victim))
            victim++;
        assert_true(victim >= 2);
        site_release(at);
    }
}

TEST_MAIN(CPU_ONLY(each_failed_allocation_is_handled))
