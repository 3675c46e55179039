/* In a crystal, g(r) is a row of spikes, one for each shell of neighbours. In a face-centred cubic one, the first
 * four shells hold 12, 6, 24 and 12 atoms. */
#include "example.h"

enum { CELLS = 6, ATOMS = 4 * CELLS * CELLS * CELLS, BINS = 50, SHELLS = 4 };
#define R_MAX 1.5

int main(void) {
    /* The atoms take every second point of a grid of spacing 1/2. */
    static float positions[ATOMS][3];
    int atom = 0;
    for (int point = 0; point < 2 * ATOMS; point++) {
        const int place[3] = {point % (2 * CELLS), point / (2 * CELLS) % (2 * CELLS), point / (4 * CELLS * CELLS)};
        if ((place[0] + place[1] + place[2]) % 2 != 0)
            continue;
        for (int axis = 0; axis < 3; axis++)
            positions[atom][axis] = 0.5F * (float)place[axis];
        atom++;
    }

    const double cell[3 * 3] = {CELLS, 0, 0, 0, CELLS, 0, 0, 0, CELLS};
    double g[BINS];
    uint64_t counts[BINS];
    const gpuk_rdf_result result = {.g = g, .counts = counts};
    check(gpuk_rdf(NULL, GPUK_F32, 1, ATOMS, BINS, R_MAX, cell, positions, &result, NULL));

    const double expected[SHELLS] = {12, 6, 24, 12};
    int shell = 0;
    bool right = true;
    for (int bin = 0; bin < BINS; bin++) {
        if (counts[bin] == 0)
            continue;
        double neighbours = 2.0 * (double)counts[bin] / ATOMS; /* a pair gives two atoms a neighbour */
        printf("r = %.3f   g = %5.2f   %g neighbours\n", (bin + 0.5) * R_MAX / BINS, g[bin], neighbours);
        right = right && shell < SHELLS && neighbours == expected[shell];
        shell++;
    }
    return verdict(right && shell == SHELLS);
}
