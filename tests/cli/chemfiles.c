/* The formats that come from chemfiles, and our DCD reader against its one. */
#include "frames.h"
#include "shell.h"

#include "formats/trajectory/chemfiles_api.h"

enum { FRAMES = 30 };
#define SKEWED "--cell 16,17,18,70,80,100"
#define BINS "--r-max 7 --bins 7"

/* The crystal in another format, with the skewed cell. */
static void convert(const char *path) {
    CHFL_TRAJECTORY *from = chfl_trajectory_open("c.dcd", 'r');
    CHFL_TRAJECTORY *to = chfl_trajectory_open(path, 'w');
    CHFL_CELL *cell = chfl_cell((chfl_vector3d){16, 17, 18}, (chfl_vector3d){70, 80, 100});
    assert_true(from && to && cell);
    for (int i = 0; i < FRAMES; i++) {
        CHFL_FRAME *frame = chfl_frame();
        assert_int_equal(chfl_trajectory_read(from, frame), CHFL_SUCCESS);
        chfl_frame_set_cell(frame, cell);
        assert_int_equal(chfl_trajectory_write(to, frame), CHFL_SUCCESS);
        chfl_free(frame);
    }
    chfl_free(cell);
    chfl_trajectory_close(from);
    chfl_trajectory_close(to);
}

static const char *const formats[] = {"c.xtc", "c.trr", "c.nc"};

static int write_samples(void **state) {
    (void)state;
    succeed("gpuk generate crystal --n 108 --frames %d -o c.dcd", FRAMES);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        convert(formats[i]);
    return 0;
}

/* XTC rounds to 0.01, which moves a few pairs across an edge. */
static void every_format_gives_the_same_neighbours(void **state) {
    (void)state;
    number_table expected = parse_table(succeed("gpuk rdf c.dcd " BINS " " SKEWED));
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *text = succeed("gpuk rdf %s " BINS, formats[i]);
        assert_contains(text, "# length unit = angstrom\n");
        for (size_t bin = 0; bin < expected.rows; bin++)
            assert_near(at(parse_table(text), bin, 3), at(expected, bin, 3), 0.02);
    }
}

static void a_cut_file_gives_its_whole_frames(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        shell_result result = run("head -c -100 %s > cut-%s && gpuk rdf cut-%s", formats[i], formats[i], formats[i]);
        assert_contains(result.err, "cut off");
        assert_string_equal(result.out, succeed("gpuk rdf %s --frames :%d", formats[i], FRAMES - 1));
    }
}

/* As when a run was killed, and then appended to. */
static void damage_inside_a_file_is_no_end(void **state) {
    (void)state;
    assert_refused("{ head -c -100 c.xtc; cat c.xtc; } > joined.xtc; gpuk rdf joined.xtc", "frame 30 is damaged");
    assert_refused("{ head -c -100 c.trr; cat c.trr; } > joined.trr; gpuk rdf joined.trr", "frame 30 is damaged");
    assert_contains(run("{ cat c.xtc; head -c 80 c.xtc; } > cut.xtc; gpuk rdf cut.xtc").err, "cut off in frame 30");
}

/* A lattice of 64 atoms with 192 bonds, in one of the file's frames. */
static void frames_without_positions_are_skipped(void **state) {
    (void)state;
    shell_result result = run("gpuk rdf samples/velocity-frames.trr --r-max 3.5 --bins 1");
    assert_contains(result.err, "frames that hold no positions");
    assert_contains(result.out, "# frames = 1\n");
    assert_near(at(parse_table(result.out), 0, 2), 192, 0);
    assert_refused("gpuk rdf samples/velocity-frames.trr --frames 1:2", "none of these frames holds positions");
}

#define PAIR_MOL2                                                                                                      \
    "@<TRIPOS>MOLECULE\npair\n2 0 1 0 0\nSMALL\nUSER_CHARGES\n\n@<TRIPOS>ATOM\n1 C1 0.5 0 0 C.3 1 CO 0\n"              \
    "2 O1 9.5 0 0 O.3 1 CO 0\n@<TRIPOS>BOND\n@<TRIPOS>CRYSIN\n10 10 10 90 90 90 1 1\n"
#define PAIR_SDF                                                                                                       \
    "pair\n\n\n  2  0  0  0  0  0  0  0  0  0999 V2000\n    0.5000    0.0000    0.0000 C   0  0\n"                     \
    "    9.5000    0.0000    0.0000 O   0  0\nM  END\n$$$$\n"
#define PAIR_CSSR                                                                                                      \
    " REFERENCE STRUCTURE = 00000   A,B,C =  10.000  10.000  10.000\n"                                                 \
    "   ALPHA,BETA,GAMMA =  90.000  90.000  90.000    SPGR =  1 P1\n   2   0\n\n"                                      \
    "1 C 0.05 0 0 0 0 0 0 0 0 0 0 0\n2 O 0.95 0 0 0 0 0 0 0 0 0 0 0\n"
#define PAIR_MMCIF                                                                                                     \
    "data_pair\n_cell.length_a 10\n_cell.length_b 10\n_cell.length_c 10\n_symmetry.space_group_name_H-M 'P 1'\n"       \
    "loop_\n_atom_site.type_symbol\n_atom_site.label_atom_id\n_atom_site.Cartn_x\n_atom_site.Cartn_y\n"                \
    "_atom_site.Cartn_z\nC C 0.5 0 0\nO O 9.5 0 0\n"
#define SALT_CIF                                                                                                       \
    "data_salt\n_cell_length_a 6\n_cell_length_b 6\n_cell_length_c 6\n_cell_angle_alpha 90\n_cell_angle_beta 90\n"     \
    "_cell_angle_gamma 90\n_symmetry_space_group_name_H-M 'F m -3 m'\nloop_\n_atom_site_label\n"                       \
    "_atom_site_type_symbol\n_atom_site_fract_x\n_atom_site_fract_y\n_atom_site_fract_z\n"                             \
    "Na Na 0 0 0\nCl Cl 0.5 0.5 0.5\n"

static double unlike_pairs(const char *arguments) {
    enum { COUNT_OF_SECOND_PAIR = 5 };
    return at(parse_table(succeed("gpuk rdf %s --r-max 3.5 --bins 1", arguments)), 0, COUNT_OF_SECOND_PAIR);
}

/* Each pair is 1 apart, across a face of the cell. */
static void other_text_formats_are_read(void **state) {
    (void)state;
    write_text("pair.mol2", PAIR_MOL2);
    write_text("pair.sdf", PAIR_SDF);
    write_text("pair.cssr", PAIR_CSSR);
    write_text("pair.mmcif", PAIR_MMCIF);
    succeed("gzip < pair.mol2 > pair.mol2.gz && cp pair.mol2.gz packed");
    static const char *const calls[] = {"pair.mol2", "pair.mol2.gz", "packed --format 'MOL2 / GZ'",
                                        "pair.cssr", "pair.mmcif",   "pair.sdf --cell 10,10,10"};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_near(unlike_pairs(calls[i]), 1, 0);
}

static void an_asymmetric_unit_is_expanded_or_refused(void **state) {
    (void)state;
    write_text("salt.cif", SALT_CIF);
    assert_near(unlike_pairs("salt.cif --all-images"), 4 * 6, 0);
    write_text("pair.mol2", PAIR_MOL2);
    write_text("pair.cssr", PAIR_CSSR);
    write_text("pair.mmcif", PAIR_MMCIF);
    assert_refused("sed 's/90 1 1/90 14 1/' pair.mol2 > unit.mol2; gpuk rdf unit.mol2",
                   "line 12: the space group is 14");
    assert_refused("sed 's/1 P1/2 P-1/' pair.cssr > unit.cssr; gpuk rdf unit.cssr", "the space group is 2");
    assert_refused("sed 's/P 1/P 1 21 1/' pair.mmcif > unit.mmcif; gpuk rdf unit.mmcif", "the space group is P 1 21 1");
    assert_near(unlike_pairs("unit.mol2 --cell 10,10,10"), 1, 0);
    convert("c.mmtf");
    assert_refused("gpuk rdf c.mmtf", "give --cell");
    assert_contains(succeed("gpuk rdf c.mmtf " SKEWED), "# frames = 30\n");
}

static void partly_occupied_sites_are_refused(void **state) {
    (void)state;
    write_text("pair.mmcif", PAIR_MMCIF);
    write_text("salt.cif", SALT_CIF);
    succeed("sed 's/^C C .*/_atom_site.occupancy\\n& 1.00/; s/^O O .*/& 0.0/' pair.mmcif > whole.mmcif");
    assert_near(unlike_pairs("whole.mmcif"), 1, 0);
    assert_refused("sed 's/ 0.0$/ 0.60/' whole.mmcif > half.mmcif; gpuk rdf half.mmcif",
                   "line 14: this site's occupancy is 0.60");
    succeed("sed 's/^Na Na .*/_atom_site_occupancy\\n&\\n1/; s/^Cl Cl .*/& 1.0/' salt.cif > whole.cif");
    assert_near(unlike_pairs("whole.cif --all-images"), 4 * 6, 0);
    assert_refused("sed 's/ 1.0$/ .5(1)/' whole.cif > half.cif; gpuk rdf half.cif", "occupancy is .5(1)");
}

static void alternate_locations_are_refused(void **state) {
    (void)state;
    assert_refused("gpuk rdf samples/trajectories/split.mmtf --cell 10,10,10", "alternate locations A and B");
    write_text("pair.mmcif", PAIR_MMCIF);
    succeed("sed 's/^C C .*/_atom_site.label_alt_id\\n& ?/; s/^O O .*/& B/' pair.mmcif > kept.mmcif");
    assert_near(unlike_pairs("kept.mmcif"), 1, 0);
    assert_refused("sed '$a O O 9.5 1 0 C' kept.mmcif > split.mmcif; gpuk rdf split.mmcif", "locations B and C");
}

static void bad_files_are_explained(void **state) {
    (void)state;
    assert_refused("gpuk rdf samples/trajectories/biopython.mmtf --cell 10,10,10", "a field is nil");
    assert_refused("gpuk rdf c.dcd --topology c.xtc", "has no atom names");
    write_text("pair.mmcif", PAIR_MMCIF);
    assert_refused(
        "sed 's/^C C .*/_atom_site.pdbx_PDB_model_num\\n& 1/' pair.mmcif > short.mmcif; gpuk rdf short.mmcif",
        "line 14: this atom has 5 values for 6 columns");
    assert_refused("gpuk rdf c.xtc --r-max 0.7", "--r-max 0.7 is ambiguous");
    assert_refused("head -c 100 c.xtc > short.xtc; gpuk rdf short.xtc", "the file ends too early");
}

static void assert_readers_agree(const char *path) {
    trajectory_file ours = open_trajectory(path);
    CHFL_TRAJECTORY *theirs = chfl_trajectory_open(path, 'r');
    CHFL_FRAME *expected = chfl_frame();
    uint64_t count = 0;
    chfl_trajectory_nsteps(theirs, &count);
    assert_int_equal(ours.frames, count);
    for (size_t number = 0; number < ours.frames; number++) {
        atom_frame frame = frame_at(&ours, number);
        assert_int_equal(chfl_trajectory_read(theirs, expected), CHFL_SUCCESS);
        chfl_vector3d *positions = NULL;
        chfl_frame_positions(expected, &positions, &count);
        assert_int_equal(frame.atoms, count);
        assert_memory_equal(frame.positions, positions, count * sizeof *positions);
        chfl_vector3d columns[3];
        CHFL_CELL *cell = chfl_cell_from_frame(expected);
        chfl_cell_matrix(cell, columns);
        for (size_t i = 0; i < 9; i++)
            assert_near(frame.cell.vectors[i / 3][i % 3], columns[i % 3][i / 3], 1e-10);
        chfl_free(cell);
        frame_free(&frame);
    }
    chfl_free(expected);
    chfl_trajectory_close(theirs);
    trajectory_close(&ours);
}

static void both_dcd_readers_agree_on_generated_files(void **state) {
    (void)state;
    assert_readers_agree("c.dcd");
    convert("skewed.dcd");
    assert_readers_agree("skewed.dcd");
}

static void both_dcd_readers_agree_on_outside_files(void **state) {
    (void)state;
    if (!has_outside_data())
        skip();
    assert_readers_agree("data/trajectories/water.dcd");
    assert_readers_agree("data/trajectories/triclinic-namd.dcd");
    assert_readers_agree("data/trajectories/dialects/fixed-atoms.dcd");
    assert_readers_agree("data/trajectories/dialects/mrmd_h2so4-32bit-be.dcd");
    assert_readers_agree("data/trajectories/dialects/mrmd_h2so4-64bit-le.dcd");
    assert_readers_agree("data/trajectories/dialects/triclinic-octane-cos.dcd");
    assert_readers_agree("data/trajectories/dialects/triclinic-octane-vectors.dcd");
}

int main(int argc, char **argv) {
    shell_start(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_format_gives_the_same_neighbours),
        cmocka_unit_test(damage_inside_a_file_is_no_end),
        cmocka_unit_test(frames_without_positions_are_skipped),
        cmocka_unit_test(a_cut_file_gives_its_whole_frames),
        cmocka_unit_test(other_text_formats_are_read),
        cmocka_unit_test(an_asymmetric_unit_is_expanded_or_refused),
        cmocka_unit_test(partly_occupied_sites_are_refused),
        cmocka_unit_test(alternate_locations_are_refused),
        cmocka_unit_test(bad_files_are_explained),
        cmocka_unit_test(both_dcd_readers_agree_on_generated_files),
        cmocka_unit_test(both_dcd_readers_agree_on_outside_files),
    };
    return cmocka_run_group_tests(tests, write_samples, NULL);
}
