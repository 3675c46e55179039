/* Builds DCD files in every dialect, with no code from the command. */
#ifndef TESTS_CLI_DCD_SAMPLE_H
#define TESTS_CLI_DCD_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct dcd_sample {
    size_t atoms, frames;
    const float *positions; /* frames x atoms x 3 */
    const double *cells;    /* frames x the 6 numbers as stored; NULL for none */
    uint32_t version;
    bool big_endian, long_markers, fourth_dimension;
    size_t fixed; /* the first atoms, which later frames leave out */
} dcd_sample;

void write_dcd_sample(const char *path, const dcd_sample *sample);
/* One frame in a cube, as NAMD would write it. */
void write_dcd_cube(const char *path, size_t atoms, const float *positions, double side);

#endif
