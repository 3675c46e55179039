/* A frame's atoms in a k-d tree. Each node splits its atoms along the longest side of their box, so the tree follows
 * any shape of system. Nodes need no links: node 1 is the root, node i has the children 2i and 2i + 1, and the nodes
 * of one level hold equal runs of atoms, as far as the atoms go. */
#ifndef GPUK_KERNELS_CPU_RDF_TREE_H
#define GPUK_KERNELS_CPU_RDF_TREE_H

#include "kernels/cpu/common.h"
#include "kernels/rdf.h"

enum { LEAF_ATOMS = 16 };

typedef struct tree_atom {
    double at[3];
    int32_t species, molecule;
} tree_atom;

typedef struct tree_box {
    double low[3], high[3];
} tree_box;

typedef struct atom_tree {
    tree_atom *atoms;
    size_t count;
    size_t leaves; /* a power of two; also the number of the first leaf */
    tree_box *boxes;
} atom_tree;

/* A node, and the run of atoms that it has room for. */
typedef struct tree_node {
    size_t number, first, span;
} tree_node;

static inline tree_node child_of(tree_node node, size_t side) {
    return (tree_node){2 * node.number + side, node.first + side * node.span / 2, node.span / 2};
}

size_t leaves_for(size_t atoms);

/* Orders the atoms of each tree and fills in the boxes. All the trees have the same number of leaves. */
void grow_trees(backend_queue *queue, atom_tree *trees, size_t count);

#endif
