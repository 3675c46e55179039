/* A ring of asteroids goes once round the Sun, in SI units and two dimensions, each pulling on all the others.
 * A year is one call, so a small system stays on the GPU from the first step to the last. */
#include "example.h"

#include <math.h>

enum { BODIES = 128, STEPS = 1000 };
#define GRAVITY 6.674e-11
#define SUN_MASS 1.989e30
#define RADIUS 4e11

int main(void) {
    double masses[BODIES] = {SUN_MASS};
    double positions[BODIES][2] = {{0, 0}};
    double velocities[BODIES][2] = {{0, 0}};
    double turn = 2 * acos(-1);
    double speed = sqrt(GRAVITY * SUN_MASS / RADIUS); /* of a circular orbit */
    for (int i = 1; i < BODIES; i++) {
        double angle = turn * (i - 1) / (BODIES - 1);
        masses[i] = 1e18 * (1 + i % 7);
        positions[i][0] = RADIUS * cos(angle);
        positions[i][1] = RADIUS * sin(angle);
        velocities[i][0] = -speed * sin(angle);
        velocities[i][1] = speed * cos(angle);
    }

    const gpuk_nbody_options options = {.dims = 2, .integrator = GPUK_INTEGRATOR_YOSHIDA4};
    double year = turn * RADIUS / speed;
    double before[2];
    double after[2];
    check(gpuk_nbody_energy(NULL, GPUK_F64, BODIES, GRAVITY, masses, positions, velocities, before, &options));
    check(
        gpuk_nbody_step(NULL, GPUK_F64, STEPS, BODIES, GRAVITY, year / STEPS, masses, positions, velocities, &options));
    check(gpuk_nbody_energy(NULL, GPUK_F64, BODIES, GRAVITY, masses, positions, velocities, after, &options));

    double miss = hypot(positions[1][0] - RADIUS, positions[1][1]);
    double energy_change = (after[0] + after[1]) / (before[0] + before[1]) - 1;
    printf("after %.0f days, the first asteroid is %.0f km from its start, and the energy has changed by %.1g\n",
           year / 86400, miss / 1e3, energy_change);
    return verdict(miss < 1e-5 * RADIUS && fabs(energy_change) < 1e-10);
}
