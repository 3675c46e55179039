#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const char *file_holding(const void *bytes, size_t count) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, bytes, count, 0) == (ssize_t)count, "a file in memory");
    return path;
}

void require(bool condition, const char *promise) {
    if (!condition) {
        fprintf(stderr, "broken: %s\n", promise);
        abort();
    }
}
