/* The part of the C interface of chemfiles 0.10.4 that the command and its tests call. The build takes that version
 * alone, and usually from a wheel, which has the library but no headers. */
#ifndef CLI_CHEMFILES_API_H
#define CLI_CHEMFILES_API_H

#include <stdbool.h>
#include <stdint.h>

typedef struct CHFL_TRAJECTORY CHFL_TRAJECTORY;
typedef struct CHFL_FRAME CHFL_FRAME;
typedef struct CHFL_ATOM CHFL_ATOM;
typedef struct CHFL_CELL CHFL_CELL;
typedef struct CHFL_TOPOLOGY CHFL_TOPOLOGY;
typedef struct CHFL_RESIDUE CHFL_RESIDUE;
typedef struct CHFL_PROPERTY CHFL_PROPERTY;

typedef double chfl_vector3d[3];
typedef int chfl_status;
enum { CHFL_SUCCESS = 0 };

const char *chfl_last_error(void);
chfl_status chfl_set_warning_callback(void (*callback)(const char *message));
void chfl_free(const void *object);

CHFL_TRAJECTORY *chfl_trajectory_open(const char *path, char mode);
CHFL_TRAJECTORY *chfl_trajectory_with_format(const char *path, char mode, const char *format);
chfl_status chfl_trajectory_nsteps(CHFL_TRAJECTORY *trajectory, uint64_t *steps);
chfl_status chfl_trajectory_read(CHFL_TRAJECTORY *trajectory, CHFL_FRAME *frame);
chfl_status chfl_trajectory_read_step(CHFL_TRAJECTORY *trajectory, uint64_t step, CHFL_FRAME *frame);
chfl_status chfl_trajectory_write(CHFL_TRAJECTORY *trajectory, const CHFL_FRAME *frame);
void chfl_trajectory_close(const CHFL_TRAJECTORY *trajectory);

CHFL_FRAME *chfl_frame(void);
chfl_status chfl_frame_atoms_count(const CHFL_FRAME *frame, uint64_t *count);
chfl_status chfl_frame_positions(CHFL_FRAME *frame, chfl_vector3d **positions, uint64_t *count);
chfl_status chfl_frame_set_cell(CHFL_FRAME *frame, const CHFL_CELL *cell);
CHFL_PROPERTY *chfl_frame_get_property(const CHFL_FRAME *frame, const char *name);
chfl_status chfl_property_get_bool(const CHFL_PROPERTY *property, bool *value);
chfl_status chfl_property_get_string(const CHFL_PROPERTY *property, char *text, uint64_t room);

CHFL_CELL *chfl_cell(const chfl_vector3d lengths, const chfl_vector3d angles);
CHFL_CELL *chfl_cell_from_frame(CHFL_FRAME *frame);
chfl_status chfl_cell_matrix(const CHFL_CELL *cell, chfl_vector3d matrix[3]);

CHFL_ATOM *chfl_atom_from_frame(CHFL_FRAME *frame, uint64_t index);
chfl_status chfl_atom_name(const CHFL_ATOM *atom, char *name, uint64_t room);
chfl_status chfl_atom_type(const CHFL_ATOM *atom, char *type, uint64_t room);
chfl_status chfl_atom_properties_count(const CHFL_ATOM *atom, uint64_t *count);
CHFL_PROPERTY *chfl_atom_get_property(const CHFL_ATOM *atom, const char *name);

const CHFL_TOPOLOGY *chfl_topology_from_frame(const CHFL_FRAME *frame);
chfl_status chfl_topology_residues_count(const CHFL_TOPOLOGY *topology, uint64_t *count);
chfl_status chfl_topology_bonds_count(const CHFL_TOPOLOGY *topology, uint64_t *count);
chfl_status chfl_topology_bonds(const CHFL_TOPOLOGY *topology, uint64_t (*bonds)[2], uint64_t count);

const CHFL_RESIDUE *chfl_residue_from_topology(const CHFL_TOPOLOGY *topology, uint64_t index);
chfl_status chfl_residue_name(const CHFL_RESIDUE *residue, char *name, uint64_t room);
chfl_status chfl_residue_atoms_count(const CHFL_RESIDUE *residue, uint64_t *count);
chfl_status chfl_residue_atoms(const CHFL_RESIDUE *residue, uint64_t atoms[], uint64_t count);

#endif
