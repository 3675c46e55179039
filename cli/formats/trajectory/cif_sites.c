#include "formats/trajectory/cif_sites.h"

#include "formats/trajectory/fields.h"
#include "formats/trajectory/format.h"

#include <stdlib.h>
#include <strings.h>

static bool starts_with(text_span field, const char *prefix) {
    return strncasecmp(field.start, prefix, strlen(prefix)) == 0;
}

/* Simulation programs write 0 for an occupancy that they do not keep. */
static bool check_occupancy(text_span field) {
    double occupancy = strtod(field.start, NULL);
    return occupancy <= 0 || occupancy >= 1 ||
           FAIL("this site's occupancy is %.*s, so not all the file's atoms are there at once; "
                "keep one alternative with occupancies of 1, or save it as PDB, whose first locations are taken",
                SHOWN(field));
}

/* A loop is the word loop_, the names of its columns, and then values up to the next name or reserved word. */
static bool check_loops(line_reader *lines, bool has_row_per_line) {
    size_t columns = 0, occupancy_column = SIZE_MAX, values = 0;
    bool in_header = false, holds_sites = false;
    for (const char *line = lines_next(lines); line; line = lines_next(lines)) {
        const size_t values_before = values;
        for (text_span field = next_field(&line); field.length > 0 && *field.start != '#'; field = next_field(&line)) {
            if (span_is(field, "loop_")) {
                in_header = true;
                holds_sites = false;
                columns = 0;
                occupancy_column = SIZE_MAX;
            } else if (*field.start == '_' || starts_with(field, "data_")) {
                if (span_is(field, "_atom_site.occupancy") || span_is(field, "_atom_site_occupancy"))
                    occupancy_column = columns;
                holds_sites = in_header && (occupancy_column != SIZE_MAX || starts_with(field, "_atom_site."));
                columns++;
                values = 0;
            } else {
                in_header = false;
                if (holds_sites && values++ % columns == occupancy_column && !check_occupancy(field))
                    return FAIL_IN_THIS_LINE(lines, "%s", last_failure());
            }
        }
        if (has_row_per_line && values > values_before && values - values_before != columns)
            return FAIL_IN_THIS_LINE(lines, "this atom has %zu values for %zu columns", values - values_before,
                                     columns);
    }
    return !lines->failed;
}

bool check_cif_sites(const trajectory_file *trajectory) {
    const bool is_mmcif = strcmp(trajectory->format->name, "mmCIF") == 0;
    if (!is_mmcif && strcmp(trajectory->format->name, "CIF") != 0)
        return true;
    line_reader lines;
    bool ok = lines_open(&lines, trajectory->path) && check_loops(&lines, is_mmcif);
    lines_close(&lines);
    return ok;
}
