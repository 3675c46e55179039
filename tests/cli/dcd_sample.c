#include "dcd_sample.h"

#include "shell.h"

#include <string.h>

typedef struct dcd_bytes {
    const dcd_sample *sample;
    size_t count;
    unsigned char bytes[1 << 16];
} dcd_bytes;

static void put(dcd_bytes *file, uint64_t bits, size_t size) {
    assert_true(file->count + size <= sizeof file->bytes);
    for (size_t i = 0; i < size; i++)
        file->bytes[file->count++] = (unsigned char)(bits >> 8 * (file->sample->big_endian ? size - 1 - i : i));
}

static void put_marker(dcd_bytes *file, size_t length) {
    put(file, length, file->sample->long_markers ? 8 : 4);
}

static void put_header(dcd_bytes *file) {
    const dcd_sample *sample = file->sample;
    uint64_t control[20] = {[0] = sample->frames, [2] = 1, [8] = sample->fixed, [19] = sample->version};
    control[10] = sample->version ? sample->cells != NULL : 0x3ff00000; /* X-PLOR keeps half its time step here */
    control[11] = sample->fourth_dimension;
    put_marker(file, 84);
    for (size_t i = 0; i < 4; i++)
        put(file, (uint64_t)"CORD"[i], 1);
    for (size_t i = 0; i < 20; i++)
        put(file, control[i], 4);
    put_marker(file, 84);

    put_marker(file, 84);
    put(file, 1, 4);
    for (size_t i = 0; i < 80; i++)
        put(file, ' ', 1);
    put_marker(file, 84);

    put_marker(file, 4);
    put(file, sample->atoms, 4);
    put_marker(file, 4);

    if (sample->fixed) {
        put_marker(file, 4 * (sample->atoms - sample->fixed));
        for (size_t atom = sample->fixed; atom < sample->atoms; atom++)
            put(file, atom + 1, 4);
        put_marker(file, 4 * (sample->atoms - sample->fixed));
    }
}

static void put_frame(dcd_bytes *file, size_t frame) {
    const dcd_sample *sample = file->sample;
    if (sample->cells) {
        put_marker(file, 48);
        for (size_t i = 0; i < 6; i++) {
            uint64_t bits = 0;
            memcpy(&bits, &sample->cells[6 * frame + i], sizeof bits);
            put(file, bits, 8);
        }
        put_marker(file, 48);
    }
    size_t first = frame == 0 ? 0 : sample->fixed;
    for (size_t axis = 0; axis < (sample->fourth_dimension ? 4U : 3U); axis++) {
        put_marker(file, 4 * (sample->atoms - first));
        for (size_t atom = first; atom < sample->atoms; atom++) {
            uint32_t bits = 0;
            if (axis < 3)
                memcpy(&bits, &sample->positions[3 * (frame * sample->atoms + atom) + axis], sizeof bits);
            put(file, bits, 4);
        }
        put_marker(file, 4 * (sample->atoms - first));
    }
}

void write_dcd_sample(const char *path, const dcd_sample *sample) {
    dcd_bytes file = {.sample = sample};
    put_header(&file);
    for (size_t frame = 0; frame < sample->frames; frame++)
        put_frame(&file, frame);
    write_bytes(path, file.bytes, file.count);
}

void write_dcd_cube(const char *path, size_t atoms, const float *positions, double side) {
    const double cell[6] = {side, 0, side, 0, 0, side};
    write_dcd_sample(path,
                     &(dcd_sample){.atoms = atoms, .frames = 1, .positions = positions, .cells = cell, .version = 24});
}
