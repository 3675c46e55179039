/* The two helpers that every example uses. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <gpuk/gpuk.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* The library never prints or exits, so that is the caller's choice. */
static inline void check(gpuk_status status) {
    if (status != GPUK_OK) {
        fprintf(stderr, "%s: %s\n", gpuk_status_name(status), gpuk_last_error());
        exit(EXIT_FAILURE);
    }
}

/* An example ends by saying whether its result is right. */
static inline int verdict(bool right) {
    puts(right ? "right" : "WRONG");
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
