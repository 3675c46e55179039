/* The formats that have no reader of their own here, through chemfiles 0.10. */
#include "formats/trajectory/format.h"

#ifdef GPUK_WITH_CHEMFILES

#include "formats/trajectory/bonds.h"
#include "formats/trajectory/chemfiles_api.h"
#include "formats/trajectory/cif_sites.h"
#include "formats/trajectory/space_group.h"
#include "formats/trajectory/xdr_frames.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAME_BYTES = 64 };

/* A chemfiles trajectory serves one thread at a time, so each thread that reads borrows one from a list. */
typedef struct file_handle {
    CHFL_TRAJECTORY *file;
    CHFL_FRAME *frame;
    size_t loaded; /* the number of that frame, or SIZE_MAX */
    struct file_handle *next;
} file_handle;

typedef struct handle_pool {
    pthread_mutex_t lock;
    file_handle *idle;
    char format[NAME_BYTES]; /* such as "SDF / GZ" */
} handle_pool;

/* Chemfiles tells a read past the file's end from other failures only by its words. */
static bool ran_past_the_end(void) {
    return strstr(chfl_last_error(), "failed to read") != NULL;
}

static const char *last_cause(void) {
    if (strcmp(chfl_last_error(), "std::bad_cast") == 0) /* all that its MMTF decoder says */
        return "a field is nil or of the wrong type, as in Biopython's MMTF files; save it as PDB or mmCIF";
    return ran_past_the_end() ? "the file ends too early" : chfl_last_error();
}

static void close_handle(file_handle *handle) {
    chfl_free(handle->frame);
    chfl_trajectory_close(handle->file);
    free(handle);
}

/* NULL on failure. */
static file_handle *borrow_handle(const trajectory_file *trajectory) {
    handle_pool *pool = trajectory->state;
    pthread_mutex_lock(&pool->lock);
    file_handle *handle = pool->idle;
    if (handle)
        pool->idle = handle->next;
    pthread_mutex_unlock(&pool->lock);
    if (handle)
        return handle;
    handle = allocate(1, sizeof *handle);
    handle->frame = chfl_frame();
    handle->loaded = SIZE_MAX;
    handle->file = chfl_trajectory_with_format(trajectory->path, 'r', pool->format);
    if (handle->frame && handle->file)
        return handle;
    record_failure("%s: %s", trajectory->path, last_cause());
    close_handle(handle);
    return NULL;
}

static void return_handle(const trajectory_file *trajectory, file_handle *handle) {
    handle_pool *pool = trajectory->state;
    pthread_mutex_lock(&pool->lock);
    handle->next = pool->idle;
    pool->idle = handle;
    pthread_mutex_unlock(&pool->lock);
}

/* Chemfiles cannot read a TPR's one frame twice. */
static bool load_frame(const trajectory_file *trajectory, file_handle *handle, size_t number) {
    bool ok =
        handle->loaded == number || chfl_trajectory_read_step(handle->file, number, handle->frame) == CHFL_SUCCESS;
    handle->loaded = ok ? number : SIZE_MAX;
    return ok || FAIL("%s: frame %zu: %s", trajectory->path, number, last_cause());
}

static unit_cell cell_of(CHFL_FRAME *loaded) {
    chfl_vector3d columns[3] = {{0}};
    CHFL_CELL *stored = chfl_cell_from_frame(loaded);
    chfl_cell_matrix(stored, columns);
    chfl_free(stored);
    unit_cell cell;
    for (int vector = 0; vector < 3; vector++)
        for (int axis = 0; axis < 3; axis++)
            cell.vectors[vector][axis] = columns[axis][vector];
    return cell;
}

/* A frame may hold only velocities or forces. Chemfiles then puts every atom at 0, and says why only for TRR. */
static bool has_positions(const CHFL_FRAME *loaded, const double *positions, size_t atoms) {
    bool stored = atoms < 2;
    CHFL_PROPERTY *property = chfl_frame_get_property(loaded, "has_positions");
    bool stated = property && chfl_property_get_bool(property, &stored) == CHFL_SUCCESS;
    chfl_free(property);
    for (size_t i = 0; !stated && !stored && i < 3 * atoms; i++)
        stored = positions[i] != 0;
    return stored;
}

static void copy_names(CHFL_FRAME *loaded, atom_frame *frame) {
    for (size_t i = 0; i < frame->atoms; i++) {
        char name[NAME_BYTES] = "";
        CHFL_ATOM *atom = chfl_atom_from_frame(loaded, i);
        chfl_atom_name(atom, name, sizeof name);
        if (name[0] == '\0')
            chfl_atom_type(atom, name, sizeof name);
        chfl_free(atom);
        frame->has_names |= name[0] != '\0';
        frame->name_of[i] = names_add(&frame->names, span_of(name[0] != '\0' ? name : "unnamed"));
    }
}

static void copy_residue(const CHFL_TOPOLOGY *topology, uint64_t index, atom_frame *frame) {
    const CHFL_RESIDUE *residue = chfl_residue_from_topology(topology, index);
    uint64_t count = 0;
    chfl_residue_atoms_count(residue, &count);
    uint64_t *members = allocate(count, sizeof *members);
    chfl_residue_atoms(residue, members, count);
    char name[NAME_BYTES] = "";
    chfl_residue_name(residue, name, sizeof name);
    int32_t name_number = names_add(&frame->residue_names, span_of(name));
    for (size_t i = 0; i < count; i++) {
        if (members[i] < frame->atoms) {
            frame->residue_of[members[i]] = (int32_t)members[0]; /* chemfiles sorts them */
            frame->residue_name_of[members[i]] = name_number;
        }
    }
    free(members);
    chfl_free(residue);
}

static void copy_bonds(const CHFL_TOPOLOGY *topology, atom_frame *frame) {
    uint64_t count = 0;
    chfl_topology_bonds_count(topology, &count);
    uint64_t (*bonds)[2] = allocate(count, sizeof *bonds);
    chfl_topology_bonds(topology, bonds, count);
    for (size_t i = 0; i < count; i++)
        if (bonds[i][0] < frame->atoms && bonds[i][1] < frame->atoms)
            bonds_add(frame, bonds[i][0], bonds[i][1]);
    bonds_finish(frame);
    free(bonds);
}

static void copy_topology(const trajectory_file *trajectory, const CHFL_FRAME *loaded, atom_frame *frame) {
    const CHFL_TOPOLOGY *topology = chfl_topology_from_frame(loaded);
    uint64_t residues = 0;
    chfl_topology_residues_count(topology, &residues);
    frame->has_residues = residues > 0;
    for (size_t i = 0; i < frame->atoms; i++)
        frame->residue_of[i] = frame->residue_name_of[i] = -1;
    for (uint64_t i = 0; i < residues; i++)
        copy_residue(topology, i, frame);
    if (strcmp(trajectory->format->name, "TPR") == 0) /* the other formats may hold only some of the bonds */
        copy_bonds(topology, frame);
    chfl_free(topology);
}

static bool copy_frame(const trajectory_file *trajectory, CHFL_FRAME *loaded, size_t number, bool with_atoms,
                       atom_frame *frame) {
    chfl_vector3d *positions = NULL;
    uint64_t atoms = 0;
    chfl_frame_positions(loaded, &positions, &atoms);
    frame->cell = cell_of(loaded);
    frame->has_positions = has_positions(loaded, (const double *)positions, atoms);
    if (!with_atoms)
        return true;
    if (atoms != frame->atoms)
        return FAIL("%s: frame %zu has %zu atoms, but frame 0 has %zu", trajectory->path, number, (size_t)atoms,
                    frame->atoms);
    memcpy(frame->positions, positions, atoms * sizeof *positions);
    if (number == 0 || trajectory->first.has_names) {
        copy_names(loaded, frame);
        copy_topology(trajectory, loaded, frame);
    }
    return true;
}

static bool read_frame(const trajectory_file *trajectory, size_t number, bool with_atoms, atom_frame *frame) {
    file_handle *handle = borrow_handle(trajectory);
    if (!handle)
        return false;
    bool ok =
        load_frame(trajectory, handle, number) && copy_frame(trajectory, handle->frame, number, with_atoms, frame);
    return_handle(trajectory, handle);
    return ok;
}

/* The first letter of an atom's alternate location, or 0. mmCIF has ? for a value that is unknown. */
static char location_of(CHFL_FRAME *loaded, size_t index) {
    char label[NAME_BYTES] = "";
    CHFL_ATOM *atom = chfl_atom_from_frame(loaded, index);
    uint64_t properties = 0;
    chfl_atom_properties_count(atom, &properties); /* asking for one that is missing is slow */
    CHFL_PROPERTY *property = properties > 0 ? chfl_atom_get_property(atom, "altloc") : NULL;
    if (property)
        chfl_property_get_string(property, label, sizeof label);
    chfl_free(property);
    chfl_free(atom);
    return label[strspn(label, "?")];
}

/* Chemfiles makes an atom of each location. A file that keeps one of them may still label it. */
static bool check_locations(const trajectory_file *trajectory, CHFL_FRAME *loaded, size_t atoms) {
    if (strcmp(trajectory->format->name, "MMTF") != 0 && strcmp(trajectory->format->name, "mmCIF") != 0)
        return true;
    char kept = 0;
    for (size_t i = 0; i < atoms; i++) {
        const char location = location_of(loaded, i);
        if (!kept)
            kept = location;
        else if (location && location != kept)
            return FAIL("%s: it has the alternate locations %c and %c, so not all its atoms are there at once; "
                        "keep one of them, or save it as PDB, whose first locations are taken",
                        trajectory->path, kept, location);
    }
    return true;
}

static bool survey_frames(trajectory_file *trajectory, file_handle *handle) {
    uint64_t frames = 0;
    uint64_t atoms = 0;
    if (chfl_trajectory_nsteps(handle->file, &frames) != CHFL_SUCCESS || frames == 0)
        return FAIL("%s: this %s file holds no frame", trajectory->path, trajectory->format->name);
    if (!load_frame(trajectory, handle, 0))
        return false;
    if (chfl_frame_atoms_count(handle->frame, &atoms) != CHFL_SUCCESS || atoms == 0 || atoms > MAX_ATOMS)
        return FAIL("%s: frame 0 has %zu atoms, and may have 1 to %d", trajectory->path, (size_t)atoms, MAX_ATOMS);
    if (!check_locations(trajectory, handle->frame, atoms))
        return false;
    trajectory->previous.atoms = atoms;
    if (trajectory->frames != UNKNOWN_FRAMES)
        return true;
    trajectory->frames = frames;
    while (trajectory->frames > 1 && !load_frame(trajectory, handle, trajectory->frames - 1) && ran_past_the_end())
        trajectory->frames--;
    if (trajectory->frames < frames)
        warn_of_cut_frame(trajectory->path, trajectory->frames, "");
    return true;
}

/* Chemfiles also reports each error as a warning, and repeats its warnings for every frame. */
static void ignore_warning(const char *message) {
    (void)message;
}

static bool open_file(trajectory_file *trajectory) {
    if (!count_xdr_frames(trajectory) || !check_cif_sites(trajectory) ||
        (trajectory->needs_cell && !check_stored_space_group(trajectory)))
        return false;
    chfl_set_warning_callback(ignore_warning);
    handle_pool *pool = allocate(1, sizeof *pool);
    pthread_mutex_init(&pool->lock, NULL);
    snprintf(pool->format, sizeof pool->format, "%s%s", trajectory->format->name,
             is_gzipped(trajectory->path) ? " / GZ" : "");
    trajectory->state = pool;
    file_handle *handle = borrow_handle(trajectory);
    if (!handle)
        return false;
    bool ok = survey_frames(trajectory, handle);
    return_handle(trajectory, handle);
    return ok;
}

static void close_file(void *state) {
    handle_pool *pool = state;
    while (pool->idle) {
        file_handle *handle = pool->idle;
        pool->idle = handle->next;
        close_handle(handle);
    }
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

const format_reader chemfiles_reader = {.open = open_file, .read = read_frame, .close = close_file};
const format_reader chemfiles_gzip_reader = {.open = open_file, .read = read_frame, .close = close_file};

#else

static bool refuse_file(trajectory_file *trajectory) {
    return FAIL("%s: %s files need chemfiles, which this build lacks. Install python3-pip, and configure "
                "with -DGPUK_CHEMFILES=ON, which fetches it",
                trajectory->path, trajectory->format->name);
}

const format_reader chemfiles_reader = {.open = refuse_file};
const format_reader chemfiles_gzip_reader = {.open = refuse_file};

#endif
