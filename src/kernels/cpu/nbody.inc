/* The part of nbody.c that depends on the element type, REAL. */

static nbody_extent TYPED(measure)(const nbody_problem *problem) {
    const REAL *masses = problem->masses;
    const REAL *positions = problem->positions;
    nbody_extent extent = {NBODY_NO_EXPONENT, NBODY_NO_EXPONENT, -NBODY_NO_EXPONENT};
    for (size_t k = 0; k < problem->end * problem->dims; k++)
        extent.longest = larger(extent.longest, TYPED(nbody_exponent)(positions[k]));
    for (size_t i = 0; i < problem->end; i++) {
        const int exponent = TYPED(nbody_exponent)(masses[i]);
        extent.heaviest = larger(extent.heaviest, exponent);
        if (masses[i] != 0 && exponent < extent.lightest)
            extent.lightest = exponent;
    }
    return extent;
}

/* ---- Forces ---- */

typedef struct TYPED(body) {
    REAL position[AXES], mass;
} TYPED(body);

typedef struct TYPED(forces) {
    const nbody_problem *problem;
    TYPED(body) * bodies; /* in the new units */
    nbody_units units;
    double *accelerations;
} TYPED(forces);

static ALWAYS_INLINE void TYPED(pull_of_run)(const TYPED(body) * others, size_t count, REAL softening_squared,
                                             REAL tile[AXES][TILE], REAL sums[AXES][TILE]) {
    for (size_t j = 0; j < count; j++) {
        const TYPED(body) other = others[j];
#pragma omp simd
        for (size_t lane = 0; lane < TILE; lane++) {
            const REAL dx = other.position[0] - tile[0][lane];
            const REAL dy = other.position[1] - tile[1][lane];
            const REAL dz = other.position[2] - tile[2][lane];
            const REAL squared = softening_squared + dx * dx + dy * dy + dz * dz;
            const REAL pull = other.mass / (squared * sqrt(squared));
            sums[0][lane] += pull * dx;
            sums[1][lane] += pull * dy;
            sums[2][lane] += pull * dz;
        }
    }
}

/* The accelerations of `count` bodies from `start` on, caused by the share's bodies from `first_other` on. */
VECTORISED static void TYPED(pull_on_tile)(const TYPED(forces) * work, size_t start, size_t count, size_t first_other) {
    const nbody_problem *problem = work->problem;
    REAL tile[AXES][TILE] = {0};
    for (size_t lane = 0; lane < count; lane++)
        for (size_t axis = 0; axis < AXES; axis++)
            tile[axis][lane] = work->bodies[start + lane].position[axis];

    double totals[AXES][TILE] = {0};
    double lost[AXES][TILE] = {0};
    const REAL softening_squared = (REAL)nbody_force_softening(&work->units);
    for (size_t j = first_other; j < problem->end; j += RUN) {
        REAL sums[AXES][TILE] = {0};
        TYPED(pull_of_run)(work->bodies + j, min_size(RUN, problem->end - j), softening_squared, tile, sums);
        for (size_t axis = 0; axis < AXES; axis++)
            for (size_t lane = 0; lane < TILE; lane++)
                add_compensated(&totals[axis][lane], &lost[axis][lane], (double)sums[axis][lane]);
    }

    for (size_t lane = 0; lane < count; lane++)
        for (size_t axis = 0; axis < problem->dims; axis++)
            work->accelerations[(start + lane) * problem->dims + axis] =
                nbody_restore(&problem->law, totals[axis][lane], work->units.acceleration_shift);
}

/* The share's own bodies feel all that come before its end. Earlier bodies feel only the share's. */
static void TYPED(forces_task)(void *shared, size_t task, size_t worker) {
    (void)worker;
    const TYPED(forces) *work = shared;
    const nbody_problem *problem = work->problem;
    const size_t size = bodies_per_task(problem->end);
    const size_t end = min_size((task + 1) * size, problem->end);
    for (size_t start = task * size; start < end;) {
        const bool earlier = start < problem->first;
        const size_t count = min_size(TILE, (earlier ? min_size(end, problem->first) : end) - start);
        TYPED(pull_on_tile)(work, start, count, earlier ? problem->first : 0);
        start += count;
    }
}

static bool TYPED(prepare_forces)(backend_queue *queue, const nbody_problem *problem, TYPED(forces) * work) {
    work->problem = problem;
    work->bodies = scratch_take(queue, problem->n, sizeof *work->bodies);
    work->accelerations = scratch_take(queue, problem->n * problem->dims, sizeof(double));
    return work->bodies && work->accelerations;
}

static void TYPED(evaluate_forces)(backend_queue *queue, TYPED(forces) * work) {
    const nbody_problem *problem = work->problem;
    const REAL *masses = problem->masses;
    const REAL *positions = problem->positions;
    work->units = nbody_choose_units(&problem->law, TYPED(measure)(problem), sizeof(REAL));
    for (size_t i = 0; i < problem->end; i++) {
        work->bodies[i] = (TYPED(body)){.mass = masses[i] * (REAL)work->units.mass};
        for (size_t axis = 0; axis < problem->dims; axis++)
            work->bodies[i].position[axis] = positions[i * problem->dims + axis] * (REAL)work->units.length;
    }
    parallel_for(queue, ceil_div(problem->end, bodies_per_task(problem->end)), TYPED(forces_task), work);
}

static gpuk_status TYPED(accelerations)(backend_queue *queue, const nbody_problem *problem) {
    TYPED(forces) work;
    if (!TYPED(prepare_forces)(queue, problem, &work))
        return GPUK_ERROR_MEMORY;
    TYPED(evaluate_forces)(queue, &work);
    REAL *accelerations = problem->accelerations;
    for (size_t k = 0; k < problem->n * problem->dims; k++)
        accelerations[k] = k < problem->end * problem->dims ? (REAL)work.accelerations[k] : 0;
    return GPUK_OK;
}

/* ---- Steps ---- */

static void TYPED(drift)(const nbody_problem *problem, double time) {
    REAL *positions = problem->positions;
    const REAL *velocities = problem->velocities;
    for (size_t k = 0; k < problem->n * problem->dims; k++)
        positions[k] = (REAL)((double)positions[k] + (double)velocities[k] * time);
}

static void TYPED(kick)(const nbody_problem *problem, const double *accelerations, double time) {
    REAL *velocities = problem->velocities;
    for (size_t k = 0; k < problem->n * problem->dims; k++)
        velocities[k] = (REAL)((double)velocities[k] + accelerations[k] * time);
}

static gpuk_status TYPED(step)(backend_queue *queue, const nbody_problem *problem) {
    TYPED(forces) work;
    if (!TYPED(prepare_forces)(queue, problem, &work))
        return GPUK_ERROR_MEMORY;
    for (size_t step = 0; step < problem->steps; step++) {
        for (int s = 0; s < problem->integrator.stage_count; s++) {
            const nbody_stage *stage = &problem->integrator.stages[s];
            TYPED(drift)(problem, stage->drift_before);
            TYPED(evaluate_forces)(queue, &work);
            TYPED(kick)(problem, work.accelerations, stage->kick);
            TYPED(drift)(problem, stage->drift_after);
        }
    }
    return GPUK_OK;
}

/* ---- Energy, which is in double for both types ---- */

static gpuk_status TYPED(energy)(backend_queue *queue, const nbody_problem *problem) {
    const REAL *masses = problem->masses;
    const REAL *positions = problem->positions;
    const REAL *velocities = problem->velocities;
    potentials work;
    if (!prepare_potentials(queue, problem, TYPED(measure)(problem), &work))
        return GPUK_ERROR_MEMORY;

    double kinetic = 0;
    double lost = 0;
    for (size_t i = 0; i < problem->end; i++) {
        work.bodies[i] = (wide_body){.mass = (double)masses[i] * work.units.mass};
        for (size_t axis = 0; axis < min_size(problem->dims, AXES); axis++) {
            const double velocity = (double)velocities[i * problem->dims + axis];
            work.bodies[i].position[axis] = (double)positions[i * problem->dims + axis] * work.units.length;
            if (i >= problem->first)
                add_compensated(&kinetic, &lost, 0.5 * (double)masses[i] * velocity * velocity);
        }
    }
    problem->energy[0] = kinetic;
    problem->energy[1] = potential_energy(queue, &work);
    return GPUK_OK;
}
