/* Moving elements. Each loop is written once, and inlined for each element size, which turns its memcpy into one
 * load and one store. */
#include <stdatomic.h>
#include <string.h>

#include "kernels/cpu/common.h"
#include "kernels/grid.h"

enum {
    TASK_ELEMENTS = 1 << 16,
    TILE = 32 /* a transposed tile's lines stay in the first cache */
};

#define FOR_ELEMENT_SIZE(size, function, ...)                                                                          \
    ((size) == 2 ? function(__VA_ARGS__, 2) : (size) == 4 ? function(__VA_ARGS__, 4) : function(__VA_ARGS__, 8))

static ALWAYS_INLINE void move(void *out, size_t to, const void *in, size_t from, size_t size) {
    memcpy((char *)out + to * size, (const char *)in + from * size, size);
}

/* Reads both ends before it writes either, so it also works in place. */
static ALWAYS_INLINE void swap_ends(move_problem problem, size_t first, size_t end, size_t size) {
#pragma omp simd
    for (size_t i = first; i < end; i++) {
        const size_t mirror = problem.cols - 1 - i;
        uint64_t front = 0;
        uint64_t back = 0;
        move(&front, 0, problem.in, i, size);
        move(&back, 0, problem.in, mirror, size);
        move(problem.out, i, &back, 0, size);
        move(problem.out, mirror, &front, 0, size);
    }
}

static void reverse_task(void *shared, size_t task, size_t worker) {
    (void)worker;
    const move_problem *problem = shared;
    const size_t end = min_size((task + 1) * TASK_ELEMENTS, ceil_div(problem->cols, 2));
    FOR_ELEMENT_SIZE(problem->element_size, swap_ends, *problem, task * TASK_ELEMENTS, end);
}

gpuk_status cpu_reverse(backend_queue *queue, const move_problem *problem) {
    parallel_for(queue, ceil_div(ceil_div(problem->cols, 2), TASK_ELEMENTS), reverse_task, (void *)problem);
    return GPUK_OK;
}

typedef struct gather_work {
    const move_problem *problem;
    atomic_size_t first_bad;
} gather_work;

/* Returns where it stopped: at `end`, or at a bad index. */
static ALWAYS_INLINE size_t gather_range(move_problem problem, size_t first, size_t end, size_t size) {
    size_t i = first;
    for (; i < end && problem.indices[i] < problem.in_count; i++)
        move(problem.out, i, problem.in, problem.indices[i], size);
    return i;
}

static void gather_task(void *shared, size_t task, size_t worker) {
    (void)worker;
    gather_work *work = shared;
    const move_problem *problem = work->problem;
    const size_t end = min_size((task + 1) * TASK_ELEMENTS, problem->cols);
    const size_t stop = FOR_ELEMENT_SIZE(problem->element_size, gather_range, *problem, task * TASK_ELEMENTS, end);
    size_t known = atomic_load(&work->first_bad);
    while (stop < end && stop < known && !atomic_compare_exchange_weak(&work->first_bad, &known, stop)) {
    }
}

gpuk_status cpu_gather(backend_queue *queue, const move_problem *problem) {
    gather_work work = {problem, SIZE_MAX};
    parallel_for(queue, ceil_div(problem->cols, TASK_ELEMENTS), gather_task, &work);
    const size_t bad = atomic_load(&work.first_bad);
    return bad == SIZE_MAX ? GPUK_OK : fail_data(FAULT_INDEX, bad);
}

static ALWAYS_INLINE void transpose_tiles(move_problem problem, size_t first, size_t end, size_t size) {
    const size_t tiles_across = ceil_div(problem.cols, TILE);
    for (size_t tile = first; tile < end; tile++) {
        const size_t top = tile / tiles_across * TILE;
        const size_t left = tile % tiles_across * TILE;
        for (size_t col = left; col < min_size(left + TILE, problem.cols); col++)
            for (size_t row = top; row < min_size(top + TILE, problem.rows); row++)
                move(problem.out, col * problem.rows + row, problem.in, row * problem.cols + col, size);
    }
}

enum { TASK_TILES = TASK_ELEMENTS / (TILE * TILE) };

static size_t tile_count(const move_problem *problem) {
    return ceil_div(problem->rows, TILE) * ceil_div(problem->cols, TILE);
}

static void transpose_task(void *shared, size_t task, size_t worker) {
    (void)worker;
    const move_problem *problem = shared;
    const size_t end = min_size((task + 1) * TASK_TILES, tile_count(problem));
    FOR_ELEMENT_SIZE(problem->element_size, transpose_tiles, *problem, task * TASK_TILES, end);
}

gpuk_status cpu_transpose(backend_queue *queue, const move_problem *problem) {
    parallel_for(queue, ceil_div(tile_count(problem), TASK_TILES), transpose_task, (void *)problem);
    return GPUK_OK;
}

/* Each row of the output is two runs of a row of the input. */
static void roll_task(void *shared, size_t task, size_t worker) {
    (void)worker;
    const move_problem *problem = shared;
    const size_t size = problem->element_size;
    const size_t end = min_size((task + 1) * TASK_ELEMENTS, problem->rows * problem->cols);
    for (size_t to = task * TASK_ELEMENTS; to < end;) {
        const size_t col = to % problem->cols;
        const size_t from_row = (to / problem->cols + problem->rows - problem->down) % problem->rows;
        const size_t from_col = col < problem->right ? col + problem->cols - problem->right : col - problem->right;
        const size_t run = min_size(end - to, problem->cols - max_size(col, from_col));
        memcpy((char *)problem->out + to * size,
               (const char *)problem->in + (from_row * problem->cols + from_col) * size, run * size);
        to += run;
    }
}

gpuk_status cpu_roll(backend_queue *queue, const move_problem *problem) {
    parallel_for(queue, ceil_div(problem->rows * problem->cols, TASK_ELEMENTS), roll_task, (void *)problem);
    return GPUK_OK;
}
