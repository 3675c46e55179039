/* What the fuzz targets share. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

/* The path of a file in memory that holds the bytes, until the next call. */
const char *file_holding(const void *bytes, size_t count);
/* Aborts, which is how a target reports a find. */
void require(bool condition, const char *promise);

#endif
