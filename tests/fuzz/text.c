/* Any bytes, as a matrix of each type and as bodies: either a message names the file, or what was read can be
 * written and read again to the same values. */
#include "formats/bodies.h"
#include "formats/raw.h"
#include "fuzz.h"
#include "support/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct written_text {
    FILE *file;
    char *bytes;
    size_t count;
} written_text;

static const char *path_of(written_text *text) {
    fclose(text->file);
    const char *path = file_holding(text->bytes, text->count);
    free(text->bytes);
    return path;
}

static void require_equal(const number_array *first, const number_array *second) {
    require(first->count == second->count, "the count reads back");
    for (size_t i = 0; i < first->count; i++) {
        long double a = array_get(first, i);
        long double b = array_get(second, i);
        require(a == b || (isnan(a) && isnan(b)), "the values read back");
    }
}

static void try_matrix(const char *path, gpuk_type type) {
    raw_matrix matrix;
    if (raw_read(path, type, &matrix)) {
        written_text text = {0};
        text.file = open_memstream(&text.bytes, &text.count);
        raw_write(text.file, &matrix);
        raw_matrix again;
        require(raw_read(path_of(&text), type, &again), "a written matrix reads");
        require(again.rows == matrix.rows && again.cols == matrix.cols, "the shape reads back");
        require_equal(&matrix.values, &again.values);
        raw_free(&again);
    } else {
        require(strstr(last_failure(), path), "a message names the file");
    }
    raw_free(&matrix);
}

static void try_bodies(const char *path, gpuk_type type) {
    body_set bodies;
    if (bodies_read(path, type, &bodies)) {
        written_text text = {0};
        text.file = open_memstream(&text.bytes, &text.count);
        bodies_write(text.file, &bodies);
        body_set again;
        require(bodies_read(path_of(&text), type, &again), "written bodies read");
        require_equal(&bodies.masses, &again.masses);
        require_equal(&bodies.positions, &again.positions);
        require_equal(&bodies.velocities, &again.velocities);
        bodies_free(&again);
    } else {
        require(strstr(last_failure(), path), "a message names the file");
    }
    bodies_free(&bodies);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    for (int type = GPUK_F32; type <= GPUK_BF16; type++)
        try_matrix(file_holding(bytes, count), (gpuk_type)type);
    try_bodies(file_holding(bytes, count), GPUK_F32);
    try_bodies(file_holding(bytes, count), GPUK_F64);
    return 0;
}
