/* Gravity on the CPU. A tile of bodies lies across the vector lanes and meets the other bodies one by one, so each
 * body's sum has one order whatever the threads and the vector width. */
#include "kernels/nbody.h"

#include <tgmath.h>

#include "kernels/cpu/common.h"
#include "kernels/nbody_units.h"

enum {
    AXES = 3,
    TILE = 16,
    RUN = 256,           /* terms that are added in the element type before they join a longer, better sum */
    TASK_PAIRS = 1 << 16 /* enough work to be worth waking a thread */
};

/* Kahan's sum, whose error does not grow with the number of terms. */
static ALWAYS_INLINE void add_compensated(double *sum, double *lost, double term) {
    const double corrected = term + *lost;
    const double before = *sum;
    *sum = before + corrected;
    *lost = corrected - (*sum - before);
}

static int larger(int a, int b) {
    return a > b ? a : b;
}

static size_t bodies_per_task(size_t n) {
    return round_up(ceil_div(TASK_PAIRS, max_size(n, 1)), TILE);
}

typedef struct wide_body {
    double position[AXES], mass;
} wide_body;

typedef struct potentials {
    const nbody_problem *problem;
    wide_body *bodies; /* in the new units */
    nbody_units units;
    double *of_body; /* with all the bodies before it */
} potentials;

static bool prepare_potentials(backend_queue *queue, const nbody_problem *problem, nbody_extent extent,
                               potentials *work) {
    work->problem = problem;
    work->units = nbody_choose_units(&problem->law, extent, sizeof(double));
    work->bodies = scratch_take(queue, problem->n + 1, sizeof *work->bodies);
    work->of_body = scratch_take(queue, problem->n + 1, sizeof(double));
    return work->bodies && work->of_body;
}

VECTORISED static double potential_of_body(const potentials *work, size_t i) {
    const wide_body *bodies = work->bodies;
    double total = 0;
    double lost = 0;
    for (size_t start = 0; start < i; start += RUN) {
        const size_t end = min_size(start + RUN, i);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t j = start; j < end; j++) {
            const double dx = bodies[j].position[0] - bodies[i].position[0];
            const double dy = bodies[j].position[1] - bodies[i].position[1];
            const double dz = bodies[j].position[2] - bodies[i].position[2];
            const double squared = work->units.softening_squared + dx * dx + dy * dy + dz * dz;
            const double term = bodies[j].mass / sqrt(squared);
            sum += squared == 0 ? 0 : term;
        }
        add_compensated(&total, &lost, sum);
    }
    return bodies[i].mass * total;
}

static void potentials_task(void *shared, size_t task, size_t worker) {
    (void)worker;
    const potentials *work = shared;
    const size_t size = bodies_per_task(work->problem->end);
    const size_t start = work->problem->first + task * size;
    for (size_t i = start; i < min_size(start + size, work->problem->end); i++)
        work->of_body[i] = potential_of_body(work, i);
}

static double potential_energy(backend_queue *queue, potentials *work) {
    const nbody_problem *problem = work->problem;
    parallel_for(queue, ceil_div(problem->end - problem->first, bodies_per_task(problem->end)), potentials_task, work);
    double total = 0;
    double lost = 0;
    for (size_t i = problem->first; i < problem->end; i++)
        add_compensated(&total, &lost, -work->of_body[i]);
    return nbody_restore(&problem->law, total, work->units.potential_shift);
}

#define REAL float
#define SUFFIX f32
#include "nbody.inc"
#undef REAL
#undef SUFFIX

#define REAL double
#define SUFFIX f64
#include "nbody.inc"
#undef REAL
#undef SUFFIX

gpuk_status cpu_nbody_step(backend_queue *queue, const nbody_problem *problem) {
    return problem->type == GPUK_F32 ? step_f32(queue, problem) : step_f64(queue, problem);
}

gpuk_status cpu_nbody_accelerations(backend_queue *queue, const nbody_problem *problem) {
    return problem->type == GPUK_F32 ? accelerations_f32(queue, problem) : accelerations_f64(queue, problem);
}

gpuk_status cpu_nbody_energy(backend_queue *queue, const nbody_problem *problem) {
    return problem->type == GPUK_F32 ? energy_f32(queue, problem) : energy_f64(queue, problem);
}
