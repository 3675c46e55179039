#include "kernels/cpu/rdf/tree.h"

/* A node of at most this many atoms is grown to its leaves by one thread, in its cache. */
enum { TASK_ATOMS = 1 << 12 };

size_t leaves_for(size_t atoms) {
    size_t leaves = 1;
    while (leaves * LEAF_ATOMS < atoms)
        leaves *= 2;
    return leaves;
}

static ALWAYS_INLINE tree_box box_round(const tree_atom *atoms, size_t count) {
    tree_box box = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (size_t i = 0; i < count; i++) {
        for (int k = 0; k < 3; k++) {
            box.low[k] = atoms[i].at[k] < box.low[k] ? atoms[i].at[k] : box.low[k];
            box.high[k] = atoms[i].at[k] > box.high[k] ? atoms[i].at[k] : box.high[k];
        }
    }
    return box;
}

/* Brings the atoms below `limit` to the front, with no branch to mispredict, and tells how many they are. */
static ALWAYS_INLINE size_t partition(tree_atom *atoms, size_t count, int axis, double limit) {
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        const bool is_below = atoms[i].at[axis] < limit;
        const tree_atom atom = atoms[i];
        atoms[i] = atoms[below];
        atoms[below] = atom;
        below += is_below;
    }
    return below;
}

static ALWAYS_INLINE double median_of_three(double a, double b, double c) {
    const double low = a < b ? a : b;
    const double high = a < b ? b : a;
    const double capped = c < high ? c : high;
    return capped > low ? capped : low;
}

/* Quickselect: brings the `wanted` lowest atoms to the front. */
static ALWAYS_INLINE void select_lowest(tree_atom *atoms, size_t count, int axis, size_t wanted) {
    uint64_t random = count;
    while (wanted > 0 && wanted < count) {
        double samples[3];
        for (int k = 0; k < 3; k++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            samples[k] = atoms[(random >> 32) * count >> 32].at[axis];
        }
        const double pivot = median_of_three(samples[0], samples[1], samples[2]);
        size_t below = partition(atoms, count, axis, pivot);
        if (below == 0) { /* The pivot is the least, and a crystal has many atoms level with it. */
            below = partition(atoms, count, axis, nextafter(pivot, INFINITY));
            if (below >= wanted)
                return;
        }
        if (below > wanted) {
            count = below;
        } else {
            atoms += below;
            count -= below;
            wanted -= below;
        }
    }
}

VECTORISED static void split_node(const atom_tree *tree, tree_node node) {
    tree_atom *atoms = tree->atoms + node.first;
    const size_t count = min_size(node.span, tree->count - node.first);
    const tree_box box = box_round(atoms, count);
    tree->boxes[node.number] = box;
    int longest = 0;
    for (int k = 1; k < 3; k++)
        if (box.high[k] - box.low[k] > box.high[longest] - box.low[longest])
            longest = k;
    if (node.span > LEAF_ATOMS)
        select_lowest(atoms, count, longest, node.span / 2);
}

typedef struct tree_level {
    atom_tree *trees;
    size_t nodes, span;
} tree_level;

static void grow_node(void *shared, size_t task, size_t worker) {
    (void)worker;
    const tree_level *level = shared;
    const atom_tree *tree = level->trees + task / level->nodes;
    const size_t first = task % level->nodes * level->span;
    const size_t end = min_size(first + level->span, tree->count);
    const size_t last_span = level->span > TASK_ATOMS ? level->span : LEAF_ATOMS;
    for (size_t span = level->span; span >= last_span; span /= 2)
        for (size_t at = first; at < end; at += span)
            split_node(tree, (tree_node){(tree->leaves * LEAF_ATOMS + at) / span, at, span});
}

void grow_trees(backend_queue *queue, atom_tree *trees, size_t count) {
    for (tree_level level = {trees, 1, trees->leaves * LEAF_ATOMS};; level.nodes *= 2, level.span /= 2) {
        parallel_for(queue, count * level.nodes, grow_node, &level);
        if (level.span <= TASK_ATOMS)
            return;
    }
}
