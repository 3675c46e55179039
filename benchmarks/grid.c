/* Moves and stencils in F32, against a copy of the same array for each step. */
#include "peers/grid.h"

#include <math.h>
#include <stdio.h>

#include "harness/random.h"

typedef enum grid_function { REVERSE, ROLL, TRANSPOSE, STENCIL } grid_function;

typedef struct grid_case {
    grid_function function;
    size_t rows, cols, steps;
} grid_case;

typedef struct grid_run {
    bench *b;
    gpuk_context *context;
    grid_case size;
    const float *in;
    float *out, *spare;
} grid_run;

enum { SIDE = 16384, LONG = 100000000, CPU_CELL_STEPS = 1 << 24, SEED = 1, DOWN = 1, RIGHT = 3 };

/* Heat flow, with a boundary of zeros. */
static const double heat[] = {0, 0.125, 0, 0.125, 0.5, 0.125, 0, 0.125, 0};

static size_t cells_of(grid_case size) {
    return size.rows * size.cols;
}

static void library(void *arguments) {
    const grid_run *run = arguments;
    const grid_case size = run->size;
    if (size.function == REVERSE)
        bench_check(gpuk_reverse(run->context, GPUK_F32, cells_of(size), run->in, run->out));
    else if (size.function == ROLL)
        bench_check(gpuk_roll(run->context, GPUK_F32, size.rows, size.cols, DOWN, RIGHT, run->in, run->out));
    else if (size.function == TRANSPOSE)
        bench_check(gpuk_transpose(run->context, GPUK_F32, size.rows, size.cols, run->in, run->out));
    else
        bench_check(gpuk_stencil(run->context, GPUK_F32, size.steps, size.rows, size.cols, 3, 3, heat, run->in,
                                 run->out, NULL));
}

static void copies(void *arguments) {
    const grid_run *run = arguments;
    for (size_t step = 0; step < run->size.steps && ON_GPU(run->b); step++)
        peer_grid_copy(run->b, cells_of(run->size) * sizeof(float), run->in, run->out);
}

/* Where the element at (row, col) of the input lands. */
static size_t destination(grid_case size, size_t row, size_t col) {
    if (size.function == REVERSE)
        return cells_of(size) - 1 - (row * size.cols + col);
    if (size.function == TRANSPOSE)
        return col * size.rows + row;
    return (row + DOWN) % size.rows * size.cols + (col + RIGHT) % size.cols;
}

static void plain_step(size_t rows, size_t cols, const float *in, float *out) {
    for (size_t row = 0; row < rows; row++) {
        for (size_t col = 0; col < cols; col++) {
            const size_t i = row * cols + col;
            const float around = (row > 0 ? in[i - cols] : 0) + (col > 0 ? in[i - 1] : 0) +
                                 (col + 1 < cols ? in[i + 1] : 0) + (row + 1 < rows ? in[i + cols] : 0);
            out[i] = (float)heat[4] * in[i] + (float)heat[1] * around;
        }
    }
}

static void plain_loop(void *arguments) {
    const grid_run *run = arguments;
    const grid_case size = run->size;
    if (size.function != STENCIL) {
        for (size_t row = 0; row < size.rows; row++)
            for (size_t col = 0; col < size.cols; col++)
                run->out[destination(size, row, col)] = run->in[row * size.cols + col];
        return;
    }
    const float *in = run->in;
    for (size_t left = size.steps; left > 0; left--) {
        float *out = left % 2 ? run->out : run->spare;
        plain_step(size.rows, size.cols, in, out);
        in = out;
    }
}

/* The input is a function of the index, so a check needs no copy of it. */
static float input_at(size_t i) {
    return (float)uniform_at(SEED, i);
}

/* A cell after the steps depends on nothing farther away than their number. */
static float stencil_at(bench *b, grid_case size, size_t row, size_t col) {
    const size_t top = row > size.steps ? row - size.steps : 0;
    const size_t left = col > size.steps ? col - size.steps : 0;
    grid_run patch = {.size = size};
    patch.size.rows = (row + size.steps < size.rows ? row + size.steps + 1 : size.rows) - top;
    patch.size.cols = (col + size.steps < size.cols ? col + size.steps + 1 : size.cols) - left;
    const size_t cells = cells_of(patch.size);
    float *in = bench_host_array(b, 3 * cells, sizeof(float));
    for (size_t i = 0; i < cells; i++)
        in[i] = input_at((top + i / patch.size.cols) * size.cols + left + i % patch.size.cols);
    patch.in = in;
    patch.out = in + cells;
    patch.spare = in + 2 * cells;
    plain_loop(&patch);
    return patch.out[(row - top) * patch.size.cols + col - left];
}

/* The two ends, and random cells between. */
static bool samples_are_right(const grid_run *run) {
    const grid_case size = run->size;
    bool right = true;
    for (size_t sample = 0; sample < 32; sample++) {
        const double along[] = {sample < 2 ? (double)sample : uniform_at(2, sample),
                                sample < 2 ? (double)sample : uniform_at(3, sample)};
        const size_t row = (size_t)round(along[0] * (double)(size.rows - 1));
        const size_t col = (size_t)round(along[1] * (double)(size.cols - 1));
        const size_t i = row * size.cols + col;
        const float *cell = run->out + (size.function == STENCIL ? i : destination(size, row, col));
        const float found = *(const float *)bench_download(run->b, cell, 1, sizeof(float));
        right &=
            size.function == STENCIL ? fabsf(found - stencil_at(run->b, size, row, col)) < 1e-5F : found == input_at(i);
    }
    return right;
}

static grid_case shrunk_for_cpu(grid_case size) {
    while (cells_of(size) * size.steps > CPU_CELL_STEPS) {
        if (size.rows > size.cols)
            size.rows /= 2;
        else
            size.cols /= 2;
    }
    return size;
}

static void time_cpu_back_end(const grid_run *on_gpu, bench_result *result) {
    bench *b = on_gpu->b;
    grid_run run = {b, b->cpu, shrunk_for_cpu(on_gpu->size), .in = NULL};
    run.in = bench_download(b, on_gpu->in, cells_of(run.size), sizeof(float));
    run.out = bench_host_array(b, cells_of(run.size), sizeof(float));
    result->cpu_seconds =
        bench_time_on_host(library, &run) * (double)cells_of(on_gpu->size) / (double)cells_of(run.size);
    result->cpu_scaled = true;
}

static void run_case(bench *b, const void *parameters, bench_result *result) {
    const grid_case *full = parameters;
    grid_run run = {b, b->context, ON_GPU(b) ? *full : shrunk_for_cpu(*full), .in = NULL};
    const size_t cells = cells_of(run.size);
    run.in = bench_random(b, GPUK_F32, cells, SEED, 0, 1);
    run.out = bench_array(b, cells, sizeof(float));
    run.spare = ON_GPU(b) ? NULL : bench_array(b, cells, sizeof(float));
    result->seconds = bench_time(b, library, &run);
    result->correct = samples_are_right(&run);
    result->peer = ON_GPU(b) ? "a copy for each step" : "plain loop";
    result->peer_seconds = bench_time(b, ON_GPU(b) ? copies : plain_loop, &run);
    /* One pass over memory, or five multiply-adds for each cell and step. */
    result->limit_seconds = fmax(bench_memory_limit(b, 2.0 * sizeof(float) * (double)cells),
                                 bench_compute_limit(b, 5 * (double)(cells * run.size.steps), 128));
    if (b->cpu)
        time_cpu_back_end(&run, result);
    (void)snprintf(result->note, sizeof result->note, "%zu x %zu", run.size.rows, run.size.cols);
}

static const bench_case cases[] = {
    {"reverse", "2^28 F32", run_case, &(const grid_case){REVERSE, SIDE, SIDE, 1}, false},
    {"roll", "16384^2 F32, by 1 and 3", run_case, &(const grid_case){ROLL, SIDE, SIDE, 1}, false},
    {"transpose", "16384^2 F32", run_case, &(const grid_case){TRANSPOSE, SIDE, SIDE, 1}, false},
    {"stencil-1", "five points on 16384^2 F32, one step", run_case, &(const grid_case){STENCIL, SIDE, SIDE, 1}, false},
    {"stencil-64", "five points on 16384^2 F32, 64 steps", run_case, &(const grid_case){STENCIL, SIDE, SIDE, 64},
     false},
    {"roll-row", "one row of 3 x 10^8 + 1, by 3", run_case, &(const grid_case){ROLL, 1, 3 * LONG + 1, 1}, true},
    {"roll-tall", "10^8 x 5, by 1 and 3", run_case, &(const grid_case){ROLL, LONG, 5, 1}, true},
    {"transpose-wide", "3 x 10^8", run_case, &(const grid_case){TRANSPOSE, 3, LONG, 1}, true},
    {"transpose-tall", "10^8 x 3", run_case, &(const grid_case){TRANSPOSE, LONG, 3, 1}, true},
    {"transpose-odd", "16383 x 16385", run_case, &(const grid_case){TRANSPOSE, SIDE - 1, SIDE + 1, 1}, true},
    {"stencil-row", "one row of 3 x 10^8, one step", run_case, &(const grid_case){STENCIL, 1, 3 * LONG, 1}, true},
    {"stencil-wide", "3 x 10^8, one step", run_case, &(const grid_case){STENCIL, 3, LONG, 1}, true},
    {"stencil-tall", "10^8 x 3, one step", run_case, &(const grid_case){STENCIL, LONG, 3, 1}, true},
    {"stencil-odd", "16383 x 16385, one step", run_case, &(const grid_case){STENCIL, SIDE - 1, SIDE + 1, 1}, true},
    {"stencil-row-64", "one row of 3 x 10^8, 64 steps", run_case, &(const grid_case){STENCIL, 1, 3 * LONG, 64}, true},
};
BENCH_CASES(cases)
