/* The formats and topologies that come from chemfiles, and our DCD reader against its one. */
#include "formats/trajectory.h"
#include "shell.h"

#include <chemfiles.h>

enum { ATOMS = 108, FRAMES = 3 };
#define SKEWED "--cell 16,17,18,70,80,100"
#define BINS "--r-max 7 --bins 7"

static void name_as_water(CHFL_FRAME *frame) {
    for (uint64_t first = 0; first < ATOMS; first += 3) {
        CHFL_RESIDUE *residue = chfl_residue_with_id("SOL", (int64_t)first / 3 + 1);
        for (uint64_t i = first; i < first + 3; i++) {
            CHFL_ATOM *atom = chfl_atom_from_frame(frame, i);
            chfl_atom_set_name(atom, i == first ? "O" : "H");
            chfl_atom_set_type(atom, i == first ? "O" : "H");
            chfl_free(atom);
            chfl_residue_add_atom(residue, i);
        }
        assert_int_equal(chfl_frame_add_residue(frame, residue), CHFL_SUCCESS);
        chfl_free(residue);
    }
}

/* The crystal in another format, with names, residues and the skewed cell. */
static void convert(const char *path) {
    CHFL_TRAJECTORY *from = chfl_trajectory_open("c.dcd", 'r');
    CHFL_TRAJECTORY *to = chfl_trajectory_open(path, 'w');
    CHFL_CELL *cell = chfl_cell((chfl_vector3d){16, 17, 18}, (chfl_vector3d){70, 80, 100});
    assert_true(from && to && cell);
    for (int i = 0; i < FRAMES; i++) {
        CHFL_FRAME *frame = chfl_frame();
        assert_int_equal(chfl_trajectory_read(from, frame), CHFL_SUCCESS);
        CHFL_PROPERTY *title = chfl_property_string("crystal"); /* the DCD's own has a line break, which spoils XYZ */
        chfl_frame_set_property(frame, "title", title);
        chfl_free(title);
        name_as_water(frame);
        chfl_frame_set_cell(frame, cell);
        assert_int_equal(chfl_trajectory_write(to, frame), CHFL_SUCCESS);
        chfl_free(frame);
    }
    chfl_free(cell);
    chfl_trajectory_close(from);
    chfl_trajectory_close(to);
}

static const char *const formats[] = {"c.xtc", "c.trr", "c.gro", "c.pdb", "c.xyz", "c.lammpstrj"};
enum { FORMAT_COUNT = sizeof formats / sizeof formats[0] };

static int write_samples(void **state) {
    (void)state;
    succeed("gpuk generate crystal --n %d --frames %d -o c.dcd", ATOMS, FRAMES);
    for (size_t i = 0; i < FORMAT_COUNT; i++)
        convert(formats[i]);
    return 0;
}

/* XTC and GRO round to 0.01, which moves a few pairs across an edge. */
static void every_format_gives_the_same_neighbours(void **state) {
    (void)state;
    number_table expected = parse_table(succeed("gpuk rdf c.dcd " BINS " " SKEWED));
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        number_table table = parse_table(succeed("gpuk rdf %s --pattern all " BINS, formats[i]));
        for (size_t bin = 0; bin < expected.rows; bin++)
            assert_near(at(table, bin, 3), at(expected, bin, 3), 0.08);
    }
}

static void names_and_residues_come_from_the_file(void **state) {
    (void)state;
    assert_string_equal(succeed("gpuk rdf c.dcd --topology c.gro --exclude-molecule"),
                        succeed("gpuk rdf c.dcd --pattern O,H,H --exclude-molecule"));
    assert_string_equal(succeed("gpuk rdf c.pdb --exclude-molecule --select H,O"),
                        succeed("gpuk rdf c.pdb --exclude-molecule --select H,O --pattern O,H,H"));
    assert_contains(succeed("gpuk rdf c.xyz"), "count(O-H)");
    assert_contains(succeed("gpuk rdf c.xtc"), "count(all-all)");
    write_text("dump", "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS pp pp pp\n0 8\n0 8\n0 8\n"
                       "ITEM: ATOMS id type x y z\n2 7 1 1 2.5\n1 4 1 1 1\n");
    assert_contains(succeed("gpuk rdf dump --format LAMMPS"), "count(4-7)");
}

static void a_cut_file_gives_its_whole_frames(void **state) {
    (void)state;
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        shell_result result = run("head -c -300 %s > cut-%s && gpuk rdf cut-%s", formats[i], formats[i], formats[i]);
        assert_contains(result.err, "cut off");
        assert_string_equal(result.out, succeed("gpuk rdf %s --frames :2", formats[i]));
    }
}

static void bad_files_are_explained(void **state) {
    (void)state;
    write_text("open.xyz", "2\n\nO 0 0 0\nH 1 0 0\n1\n\nO 0 0 0\n");
    assert_refused("gpuk rdf open.xyz", "frame 0 has no cell");
    assert_refused("gpuk rdf open.xyz --cell 9,9,9", "frame 1 has 1 atoms, but frame 0 has 2");
    assert_refused("gpuk rdf c.dcd --topology open.xyz", "open.xyz has 2 atoms, but c.dcd has 108");
    assert_refused("gpuk rdf c.dcd --topology c.xtc", "has no atom names");
    assert_refused("gpuk rdf c.xyz --exclude-molecule", "has no molecules");
    assert_refused(": > empty.xtc; gpuk rdf empty.xtc", "empty.xtc: ");
}

static void assert_readers_agree(const char *path) {
    trajectory_file ours;
    trajectory_file theirs;
    assert_true(dcd_open(&ours, path));
    assert_true(chemfiles_open(&theirs, path, "DCD"));
    assert_int_equal(ours.atoms, theirs.atoms);
    assert_int_equal(ours.frames, theirs.frames);
    double *first = test_calloc(3 * ours.atoms, sizeof *first);
    double *second = test_calloc(3 * ours.atoms, sizeof *second);
    for (size_t frame = 0; frame < ours.frames; frame++) {
        unit_cell cells[2];
        assert_true(ours.read(&ours, frame, &cells[0], GPUK_F64, first));
        assert_true(theirs.read(&theirs, frame, &cells[1], GPUK_F64, second));
        assert_memory_equal(first, second, 3 * ours.atoms * sizeof *first);
        for (size_t i = 0; i < 9; i++)
            assert_near(cells[0].vectors[i / 3][i % 3], cells[1].vectors[i / 3][i % 3], 1e-10);
    }
    test_free(first);
    test_free(second);
    trajectory_close(&ours);
    trajectory_close(&theirs);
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
        cmocka_unit_test(names_and_residues_come_from_the_file),
        cmocka_unit_test(a_cut_file_gives_its_whole_frames),
        cmocka_unit_test(bad_files_are_explained),
        cmocka_unit_test(both_dcd_readers_agree_on_generated_files),
        cmocka_unit_test(both_dcd_readers_agree_on_outside_files),
    };
    return cmocka_run_group_tests(tests, write_samples, NULL);
}
