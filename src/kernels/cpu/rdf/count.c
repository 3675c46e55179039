/* Counts pair distances on the CPU. Each leaf of a frame's k-d tree gathers the later atoms within reach of its box,
 * image by image, and meets them with vectors. Each thread has counters of its own. */
#include <stdatomic.h>
#include <string.h>

#include "kernels/cpu/rdf/tree.h"

enum {
    ROOM = 512, /* neighbours that are met at once */
    LANES = 16,
    SPARE_COUNTERS = 32,
    TASK_ATOMS = 8 * LEAF_ATOMS,
    BATCH_ATOMS = 1 << 17,
    MAX_COUNTERS = 1 << 25, /* over all threads; fewer threads count if that takes more */
    MAX_DEPTH = 32
};

/* A walk through the leaves, from the one at `first` on, that are in reach of that one's box in some image. */
typedef struct leaf_search {
    const atom_tree *tree;
    size_t first;
    tree_box box; /* shifted against the image */
    double reach_squared;
    tree_node stack[MAX_DEPTH];
    size_t depth;
} leaf_search;

static ALWAYS_INLINE void begin_search(leaf_search *search, const atom_tree *tree, size_t first, const double shift[3],
                                       double reach) {
    const tree_box *box = tree->boxes + tree->leaves + first / LEAF_ATOMS;
    search->tree = tree;
    search->first = first;
    for (int k = 0; k < 3; k++) {
        search->box.low[k] = box->low[k] - shift[k];
        search->box.high[k] = box->high[k] - shift[k];
    }
    search->reach_squared = reach * reach;
    search->stack[0] = (tree_node){1, 0, tree->leaves * LEAF_ATOMS};
    search->depth = 1;
}

static ALWAYS_INLINE bool in_reach(const leaf_search *search, const double low[3], const double high[3]) {
    double square = 0;
    for (int k = 0; k < 3; k++) {
        const double above = low[k] - search->box.high[k];
        const double below = search->box.low[k] - high[k];
        const double gap = above > below ? above : below;
        const double twice_outside = gap + fabs(gap); /* A comparison with 0 would compile to a branch. */
        square += twice_outside * twice_outside;
    }
    return square < 4 * search->reach_squared;
}

static ALWAYS_INLINE bool next_leaf(leaf_search *search, size_t *first) {
    while (search->depth > 0) {
        const tree_node node = search->stack[--search->depth];
        if (node.span == LEAF_ATOMS) {
            *first = node.first;
            return true;
        }
        for (size_t side = 0; side < 2; side++) {
            const tree_node child = child_of(node, side);
            const tree_box *box = search->tree->boxes + child.number;
            search->stack[search->depth] = child;
            if (child.first < search->tree->count && child.first + child.span > search->first)
                search->depth += in_reach(search, box->low, box->high);
        }
    }
    return false;
}

#define REAL float
#define ROOT sqrtf
#define SUFFIX f32
#include "kernels/cpu/rdf/meet.inc"

#define REAL double
#define ROOT sqrt
#define SUFFIX f64
#include "kernels/cpu/rdf/meet.inc"

/* Some frames in their trees. */
typedef struct frame_batch {
    const rdf_problem *problem;
    size_t first_frame, frames;
    atom_tree *trees;
    size_t *faults;
    uint64_t *counters;
    size_t counter_sets, set_length;
    atomic_size_t next_task;
} frame_batch;

static void load_frame(void *shared, size_t task, size_t worker) {
    (void)worker;
    static const double origin[3];
    frame_batch *batch = shared;
    const rdf_problem *problem = batch->problem;
    const size_t frame = batch->first_frame + task;
    tree_atom *atoms = batch->trees[task].atoms;
    size_t count = 0;
    size_t fault = 0;
    for (size_t i = 0; i < problem->atoms.n && fault == 0; i++) {
        tree_atom atom = {.species = rdf_species(&problem->atoms, i), .molecule = rdf_molecule(&problem->atoms, i)};
        if (atom.species < 0)
            continue;
        fault = rdf_read(problem, frame, i, atom.at);
        if (rdf_wrap(rdf_cell_of(problem, frame), origin, atom.at))
            atoms[count++] = atom;
    }
    batch->trees[task].count = count;
    batch->faults[task] = fault;
}

static size_t tasks_per_frame(const rdf_problem *problem) {
    return ceil_div(problem->atoms.n, TASK_ATOMS);
}

/* One task per set of counters, which then takes leaves until none is left. */
static void count_with_set(void *shared, size_t set, size_t worker) {
    (void)worker;
    frame_batch *batch = shared;
    const rdf_problem *problem = batch->problem;
    const size_t per_frame = tasks_per_frame(problem);
    for (size_t task; (task = atomic_fetch_add(&batch->next_task, 1)) < batch->frames * per_frame;) {
        const atom_tree *tree = batch->trees + task / per_frame;
        const size_t first = task % per_frame * TASK_ATOMS;
        (problem->type == GPUK_F32 ? count_leaves_f32 : count_leaves_f64)(
            problem, rdf_cell_of(problem, batch->first_frame + task / per_frame), tree, first,
            min_size(first + TASK_ATOMS, tree->count), batch->counters + set * batch->set_length);
    }
}

static bool take_memory(backend_queue *queue, frame_batch *batch, size_t most_frames) {
    const rdf_problem *problem = batch->problem;
    const size_t leaves = leaves_for(problem->atoms.n);
    batch->set_length = round_up(rdf_entries(problem) + SPARE_COUNTERS, LANES);
    batch->counter_sets = min_size(min_size(queue->thread_count, most_frames * tasks_per_frame(problem)),
                                   max_size(MAX_COUNTERS / batch->set_length, 1));
    batch->counters = scratch_take(queue, batch->counter_sets * batch->set_length, sizeof(uint64_t));
    batch->trees = scratch_take(queue, most_frames, sizeof(atom_tree));
    batch->faults = scratch_take(queue, most_frames, sizeof(size_t));
    tree_atom *atoms = scratch_take(queue, most_frames * problem->atoms.n, sizeof(tree_atom));
    tree_box *boxes = scratch_take(queue, most_frames * 2 * leaves, sizeof(tree_box));
    if (!batch->counters || !batch->trees || !batch->faults || !atoms || !boxes)
        return false;
    memset(batch->counters, 0, batch->counter_sets * batch->set_length * sizeof(uint64_t));
    for (size_t frame = 0; frame < most_frames; frame++)
        batch->trees[frame] = (atom_tree){atoms + frame * problem->atoms.n, 0, leaves, boxes + frame * 2 * leaves};
    return true;
}

static gpuk_status count_in_batches(backend_queue *queue, frame_batch *batch) {
    const rdf_problem *problem = batch->problem;
    for (size_t i = 0; i < problem->atoms.n; i++)
        if (rdf_species_is_bad(&problem->atoms, i))
            return fail_data(FAULT_SPECIES, i);
    const size_t most_frames = min_size(BATCH_ATOMS / (problem->atoms.n + 1) + 1, problem->frames);
    if (!take_memory(queue, batch, most_frames))
        return GPUK_ERROR_MEMORY;
    for (; batch->first_frame < problem->frames; batch->first_frame += most_frames) {
        batch->frames = min_size(most_frames, problem->frames - batch->first_frame);
        parallel_for(queue, batch->frames, load_frame, batch);
        for (size_t frame = 0; frame < batch->frames; frame++)
            if (batch->faults[frame] != 0)
                return fail_data(FAULT_COORDINATE, batch->faults[frame] - 1);
        grow_trees(queue, batch->trees, batch->frames);
        atomic_store(&batch->next_task, 0);
        parallel_for(queue, batch->counter_sets, count_with_set, batch);
    }
    return GPUK_OK;
}

gpuk_status cpu_rdf_count(backend_queue *queue, const rdf_problem *problem) {
    frame_batch batch = {.problem = problem};
    const gpuk_status status = problem->frames > 0 ? count_in_batches(queue, &batch) : GPUK_OK;
    if (status != GPUK_OK)
        return status;
    const size_t entries = rdf_entries(problem);
    if (problem->first_frame == 0)
        memset(problem->counts, 0, entries * sizeof(uint64_t));
    for (size_t set = 0; set < batch.counter_sets; set++)
        for (size_t i = 0; i < entries; i++)
            problem->counts[i] += batch.counters[set * batch.set_length + i];
    return GPUK_OK;
}
