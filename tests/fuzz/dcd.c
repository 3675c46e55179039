/* Any bytes, as a DCD file: either a message names the file, or the frames fit in it and can be asked for. */
#include "formats/trajectory.h"
#include "fuzz.h"
#include "support/report.h"

#include <stdlib.h>
#include <string.h>

static void read_all_frames(const trajectory_file *trajectory, gpuk_type type) {
    void *positions = allocate(3 * trajectory->atoms, gpuk_type_size(type));
    for (size_t frame = 0; frame < trajectory->frames; frame++) {
        unit_cell cell;
        if (trajectory->read(trajectory, frame, &cell, type, positions))
            require(trajectory->read(trajectory, frame, &cell, type, NULL), "a whole frame has a whole cell");
        else
            require(strstr(last_failure(), "is damaged"), "every counted frame lies within the file");
    }
    free(positions);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    silence_notes();
    const char *path = file_holding(bytes, count);
    trajectory_file trajectory;
    if (dcd_open(&trajectory, path)) {
        require(trajectory.frames > 0 && trajectory.atoms > 0, "there is a frame");
        require(3 * sizeof(float) * trajectory.atoms < count, "the atoms fit in the file");
        read_all_frames(&trajectory, GPUK_F32);
        read_all_frames(&trajectory, GPUK_F64);
    } else {
        require(strstr(last_failure(), path), "a message names the file");
    }
    trajectory_close(&trajectory);
    return 0;
}
