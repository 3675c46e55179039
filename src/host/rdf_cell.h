#ifndef GPUK_HOST_RDF_CELL_H
#define GPUK_HOST_RDF_CELL_H

#include "kernels/rdf.h"

/* Scaled, like the cell. Both are 0 if the cell is singular. */
typedef struct cell_measures {
    double volume, smallest_width;
} cell_measures;

/* Turns dims x dims finite numbers into the form that the back ends use. */
cell_measures make_periodic_cell(const double *rows, int dims, double scale, rdf_cell *cell);
void make_open_cell(double scale, rdf_cell *cell);
/* Multiplies the cell, and every position that is read through it, by `factor`. */
void stretch_space(rdf_cell *cell, double factor);

#endif
