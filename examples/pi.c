/* Pi is the area under 4 / (1 + x^2) from 0 to 1. A parallel reduction adds the strips as a tree, which is also far
 * more accurate than a loop: a loop's sum grows until each new strip is mostly rounded away. */
#include "example.h"

#include <math.h>

enum { STRIPS = 1 << 22 };

int main(void) {
    static float areas[STRIPS];
    float loop_sum = 0;
    for (int i = 0; i < STRIPS; i++) {
        double x = (i + 0.5) / STRIPS;
        areas[i] = (float)(4 / (1 + x * x) / STRIPS);
        loop_sum += areas[i];
    }

    float tree_sum = 0;
    check(gpuk_reduce(NULL, GPUK_F32, STRIPS, areas, &tree_sum, NULL));

    double pi = acos(-1);
    printf("pi    %.7f\ntree  %.7f\nloop  %.7f\n", pi, tree_sum, loop_sum);
    return verdict(fabs(tree_sum - pi) < 1e-5);
}
