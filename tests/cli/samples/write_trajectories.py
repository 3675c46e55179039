#!/usr/bin/env python3
# mypy: allow-untyped-calls
"""Has real programs write one small system in their ordinary ways, and counts its pairs directly.

usage: write_trajectories.py FOLDER [--lmp PROGRAM] [--amber PREFIX] [--old-cpptraj PROGRAM]

Needs ASE, MDAnalysis, Biopython, GROMACS, a LAMMPS of 2024 or later, AmberTools, and a cpptraj before version 5. The
tests do not run it: they use the folder `trajectories` that it made, whose `counts.txt` has the right answers.
"""

import argparse
import gzip
import io
import itertools
import os
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ase.io
import MDAnalysis
import msgpack
import numpy as np
from ase.constraints import FixAtoms
from ase.geometry import cellpar_to_cell
from Bio.PDB.mmtf.mmtfio import MMTFIO
from Bio.PDB.PDBParser import PDBParser
from numpy.typing import NDArray

MOLECULES = 6
SYMBOLS = ["O", "H", "H"] * MOLECULES
EDGES = (0.0, 3.0, 4.5)
MARGIN = 0.03  # no distance is this near an edge, so a format's rounding changes no count
TURN = np.array([[0.6, 0.8, 0], [0, 0, 1], [0.8, -0.6, 0]])  # a rotation
Array = NDArray[np.float64]


@dataclass
class System:
    parameters: list[list[float]]  # of each frame's cell
    positions: list[Array]
    periodic: tuple[bool, bool, bool] = (True, True, True)
    dims: int = 3

    def cell(self, frame: int) -> Array:
        return np.array(cellpar_to_cell(self.parameters[frame]))

    def first_frame(self) -> "System":
        return replace(self, parameters=self.parameters[:1], positions=self.positions[:1])


def distances(difference: Array, cell: Array, periodic: tuple[bool, bool, bool]) -> Array:
    shifts = np.array(list(itertools.product(*[range(-2, 3) if axis else [0] for axis in periodic])))
    return np.array(np.linalg.norm(difference[..., None, :] + shifts @ cell, axis=-1).min(axis=-1))


def make_system(parameters: list[list[float]], dims: int = 3) -> System:
    random = np.random.default_rng(1)
    system = System(parameters, [], dims=dims)
    for frame in range(len(parameters)):
        atoms = np.zeros((0, 3))
        while len(atoms) < len(SYMBOLS):
            atom = random.uniform(0.02, 0.98, 3) * [1, 1, dims == 3] @ system.cell(frame)
            apart = [distances(atoms - atom, system.cell(frame), (True, True, z)) for z in (True, False)]
            if all(np.all(np.abs(each - edge) > MARGIN) for each in apart for edge in EDGES):
                atoms = np.vstack([atoms, atom])
        system.positions.append(atoms)
    return system


class Answers:
    def __init__(self) -> None:
        self.lines = ["# Made by ../write_trajectories.py, for --r-max 4.5 --bins 3."]
        self.lines.append("# arguments | mean volume | pairs closer than 3, and then than 4.5, of O-O, O-H and H-H")

    def add(self, arguments: str, system: System) -> None:
        counts = np.zeros((2, 3), dtype=int)
        for frame, positions in enumerate(system.positions):
            for i, j in itertools.combinations(range(len(SYMBOLS)), 2):
                if "--exclude" not in arguments or i // 3 != j // 3:
                    apart = distances(positions[i] - positions[j], system.cell(frame), system.periodic)
                    counts[:, (SYMBOLS[i] + SYMBOLS[j]).count("H")] += apart < np.array(EDGES[1:])
        cells = [system.cell(frame)[: system.dims, : system.dims] for frame in range(len(system.positions))]
        volume = np.mean(np.linalg.det(cells))
        self.lines.append(f"{arguments} | {volume:.3f} | {' '.join(map(str, counts.flat))}")


def run(command: list[str], script: str = "") -> None:
    done = subprocess.run(command, input=script, text=True, capture_output=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stdout[-2000:] + done.stderr[-2000:])


def images_of(system: System) -> list[ase.Atoms]:
    return [
        ase.Atoms(SYMBOLS, positions, cell=system.cell(frame), pbc=system.periodic)
        for frame, positions in enumerate(system.positions)
    ]


def write_with_ase(out: Path, system: System, answers: Answers) -> None:
    def write(name: str, images: Any, truth: System, arguments: str = "", **options: Any) -> None:
        ase.io.write(out / name, images, **options)
        answers.add(f"{name} {arguments}".strip(), truth)

    first = system.first_frame()
    turned = images_of(system)
    for image in turned:
        image.rotate(40, (1, 2, 3), rotate_cell=True)
        image.new_array("forces", np.ones((len(image), 3)))
        image.info["note"] = 'a "Lattice=" that is none'
    write("ase-turned.extxyz", [turned[0], turned[1][::-1]], system)
    write("ase-forces-first.xyz", turned[0], first, columns=["symbols", "forces", "positions"])
    slab = replace(system, periodic=(True, True, False))
    write("ase-slab.xyz.gz", images_of(slab), slab, format="extxyz")
    cell = ",".join(map(str, system.parameters[0]))
    write("ase-plain.xyz", images_of(first), first, f"--cell {cell}", format="xyz", comment="it's 1 frame; E=-3")
    write("ase.pdb", images_of(system), system)
    write("ase.gro", images_of(first)[0], first)
    by_kind = [image[np.argsort(-image.numbers, kind="stable")] for image in images_of(system)]
    write("XDATCAR", by_kind[:1] * 2, replace(first, parameters=first.parameters * 2, positions=first.positions * 2))
    write("ase-cartesian.vasp", by_kind[0], first)
    write("POSCAR-vasp4", by_kind[0], first, format="vasp", vasp5=False, direct=True)
    by_kind[0].set_constraint(FixAtoms([0, 1]))
    by_kind[0].set_velocities(np.ones((len(SYMBOLS), 3)))
    write("CONTCAR", by_kind[0], first, direct=True)
    for style in ("atomic", "charge", "full"):
        options: Any = {
            "format": "lammps-data",
            "atom_style": style,
            "specorder": ["O", "H"],
            "masses": style == "full",
        }
        write(f"ase-{style}.data", images_of(first)[0], first, **options)


def universe_of(system: System) -> Any:
    molecule_of = np.arange(len(SYMBOLS)) // 3
    universe = MDAnalysis.Universe.empty(len(SYMBOLS), MOLECULES, atom_resindex=molecule_of, trajectory=True)
    universe.add_TopologyAttr("names", SYMBOLS)
    universe.add_TopologyAttr("types", ["1", "2", "2"] * MOLECULES)
    universe.add_TopologyAttr("masses", [16, 1, 1] * MOLECULES)
    universe.add_TopologyAttr("resnames", ["WAT"] * MOLECULES)
    universe.add_TopologyAttr("resids", np.arange(MOLECULES) % 4 + 1)
    universe.load_new(np.array(system.positions), dimensions=np.array(system.parameters))
    return universe


def write_with_mdanalysis(out: Path, system: System, answers: Answers) -> None:
    universe = universe_of(system)
    steady = make_system(system.parameters[:1] * 2)  # its PDB has one cell for all frames
    universe_of(steady).atoms.write(out / "mdanalysis.pdb", frames="all")
    answers.add("mdanalysis.pdb --exclude-molecule", steady)
    for kind in ("dcd", "xtc", "ncdf"):
        universe.atoms.write(out / f"mdanalysis.{kind}", frames="all")
        answers.add(f"mdanalysis.{kind} --topology mdanalysis.gro --exclude-molecule", system)
    universe.trajectory.rewind()
    universe.atoms.write(out / "mdanalysis.gro")
    answers.add("mdanalysis.gro --exclude-residue", system.first_frame())
    universe.atoms.write(out / "mdanalysis.xyz")
    answers.add(f"mdanalysis.xyz --cell {','.join(map(str, system.parameters[0]))}", system.first_frame())


SPLIT_PDB = """\
HETATM    1  C   CMO A   1       0.500   0.000   0.000  1.00  0.00           C
HETATM    2  O  ACMO A   1       1.600   0.000   0.000  0.60  0.00           O
HETATM    3  O  BCMO A   1       0.500   1.100   0.000  0.40  0.00           O
"""


def write_split_atom_with_biopython(out: Path) -> None:
    """One atom has two alternate locations. Biopython leaves some fields nil, which the second file goes without."""
    writer = MMTFIO()
    writer.set_structure(PDBParser().get_structure("split", io.StringIO(SPLIT_PDB)))
    writer.save(str(out / "biopython.mmtf"))
    fields = msgpack.unpackb((out / "biopython.mmtf").read_bytes())
    (out / "split.mmtf").write_bytes(msgpack.packb({key: value for key, value in fields.items() if value is not None}))


def lammps_script(system: System, setup: str, commands: str) -> str:
    """LAMMPS sorts its atoms by place, so dumps list them out of order."""
    boundary = " ".join("p" if axis else "f" for axis in system.periodic)
    (x, _, _), (xy, y, _), (xz, yz, z) = system.cell(0)
    bounds = f"0 {x} 0 {y} " + (f"0 {z}" if system.dims == 3 else "-0.5 0.5")
    region = f"prism {bounds} {xy} {xz} {yz}" if xy else f"block {bounds}"
    lines = ["units real", f"dimension {system.dims}", f"boundary {boundary}", "atom_style full"]
    lines += [setup or f"region box {region}\ncreate_box 2 box", "mass * 1", "pair_style zero 4", "pair_coeff * *"]
    for atom, position in enumerate(system.positions[0]):
        lines.append(f"create_atoms {1 + (atom % 3 > 0)} single {' '.join(map(str, position))} units box")
        lines.append(f"set atom {atom + 1} mol {atom // 3 + 1}")
    return "\n".join([*lines, commands, ""])


def write_with_lammps(out: Path, system: System, plane: System, answers: Answers, lmp: str) -> None:
    def write(truth: System, files: dict[str, str], setup: str = "") -> None:
        commands = ["labelmap atom 1 O 2 H"]
        for number, (name, how) in enumerate(files.items()):
            style, _, modify = how.partition(" modify ")
            if name.endswith("data"):
                commands.append(f"write_data {out / name} {how}")
                continue
            commands.append(f"dump {number} all {style.split()[0]} 1 {out / name} {' '.join(style.split()[1:])}")
            commands.append(f"dump_modify {number} {modify}" if modify else "")
        run([lmp, "-log", "none"], lammps_script(truth, setup, "\n".join([*commands, "run 1"])))
        twice = replace(truth, parameters=truth.parameters * 2, positions=truth.positions * 2)
        for name, how in files.items():
            arguments = "--exclude-molecule" if " mol " in how or name.endswith("data") else ""
            arguments += "--topology lammps.data" if name.endswith("dcd") else ""
            answers.add(f"{name} {arguments}".strip(), truth if name.endswith("data") else twice)

    first = system.first_frame()
    files = {
        "lammps.data": "",
        "lammps-labels.data": "types labels",
        "dump.atom": "atom modify image yes",
        "lammps-custom.lammpstrj": "custom id mol type q xu yu zu vx modify units yes time yes",
        "lammps-elements.dump": "custom zsu element ysu xsu id modify element O H format float %20.15e",
        "lammps.dcd": "dcd",
    }
    write(first, files)
    write(replace(first, periodic=(True, True, False)), {"lammps-walls.lammpstrj": "custom id typelabel x y z"})
    write(plane.first_frame(), {"lammps-2d.lammpstrj": "atom", "lammps-2d.data": ""})
    vectors = " ".join(f"a{i + 1} {' '.join(map(str, vector))}" for i, vector in enumerate(first.cell(0) @ TURN))
    setup = f"lattice custom 1 {vectors} basis 0 0 0 triclinic/general\ncreate_box 2 NULL 0 1 0 1 0 1"
    files = {
        "lammps-general.lammpstrj": "custom id type x y z modify triclinic/general yes",
        "lammps-general-scaled.lammpstrj": "atom modify triclinic/general yes",
        "lammps-general.data": "triclinic/general",
    }
    write(first, files, setup)


GROMACS_TOPOLOGY = f"""[ defaults ]
1 1
[ atomtypes ]
X 1 0 A 0 0
[ moleculetype ]
WAT 0
[ atoms ]
1 X 1 WAT O 1 0
2 X 1 WAT H 2 0
3 X 1 WAT H 3 0
[ system ]
water
[ molecules ]
WAT {MOLECULES}
"""


def write_with_gromacs(out: Path, system: System, answers: Answers) -> None:
    universe_of(system).atoms.write("in.trr", frames="all")
    Path("topol.top").write_text(GROMACS_TOPOLOGY)
    Path("grompp.mdp").write_text("rlist = 0.3\nrvdw = 0.3\nrcoulomb = 0.3\nverlet-buffer-tolerance = -1\n")
    run(["gmx", "grompp", "-c", str(out / "mdanalysis.gro"), "-o", str(out / "gromacs.tpr"), "-maxwarn", "9"])
    for name, more in [("gromacs.gro", []), ("gromacs.pdb", ["-conect"]), ("gromacs.xtc", []), ("gromacs.trr", [])]:
        run(["gmx", "trjconv", "-f", "in.trr", "-s", str(out / "gromacs.tpr"), "-o", str(out / name), *more], "0\n")
        naming = "--topology gromacs.tpr " if name[-3:] in ("xtc", "trr") else ""
        answers.add(f"{name} {naming}--exclude-molecule", system)
    index = str(out / "gromacs.ndx")
    run(["gmx", "make_ndx", "-f", str(out / "gromacs.tpr"), "-o", index], "a O\na H\nq\n")
    inputs = ["-f", str(out / "gromacs.gro"), "-n", index, "-ref", "O", "-sel", "H", "-bin", "0.05", "-rmax", "0.45"]
    run(["gmx", "rdf", *inputs, "-xvg", "none", "-cn", str(out / "gromacs-cn.xvg")])


CHAIN_TOPOLOGY = """[ defaults ]
1 2
[ atomtypes ]
X 1 0 A 0 0
M 0 0 V 0 0
[ moleculetype ]
chain 1
[ atoms ]
1 M 1 ALA M 1
2 X 1 ALA C 2
3 X 2 GLY N 3
4 X 2 GLY C 4
[ bonds ]
2 3 1 0.1 1000
[ constraints ]
3 4 1 0.1
[ virtual_sites2 ]
1 2 3 1 0.5
[ moleculetype ]
unbonded 1
[ atoms ]
1 X 1 OH O 1
2 X 1 OH H 2
[ system ]
chain
[ molecules ]
chain 1
unbonded 1
"""


def write_chain_with_gromacs(out: Path) -> None:
    """Two residues that are one molecule, by a bond, a constraint and a virtual site."""
    Path("chain.top").write_text(CHAIN_TOPOLOGY)
    rows = "".join(f"    1X        X{i + 1:5}{0.1 * i:8.3f}   0.000   0.000\n" for i in range(6))
    Path("chain.gro").write_text(f"chain\n6\n{rows}3 3 3\n")
    Path("chain.mdp").touch()
    inputs = ["-f", "chain.mdp", "-p", "chain.top", "-c", "chain.gro"]
    run(["gmx", "grompp", *inputs, "-o", str(out / "gromacs-chain.tpr"), "-maxwarn", "9"])


def write_with_amber(out: Path, system: System, answers: Answers, prefix: Path, old_cpptraj: str) -> None:
    waters = " ".join(["TP3"] * MOLECULES)
    names = "".join(f'set m.{i + 1}.{k} name "H"\n' for i in range(MOLECULES) for k in (2, 3))
    leap = f"source leaprc.water.tip3p\nm = combine {{ {waters} }}\n{names}saveamberparm m in.prmtop in.rst7\nquit\n"
    Path("leap.in").write_text(leap)
    os.environ["AMBERHOME"] = str(prefix)
    run([str(prefix / "bin/tleap"), "-f", "leap.in"])
    start = f"parm in.prmtop\ntrajin {out / 'mdanalysis.ncdf'}\n"
    new = {"cpptraj.dcd": "", "cpptraj-namd.dcd": "namdcell", "cpptraj.nc": "", "cpptraj.pdb": "onlyframes 1"}
    old = {"cpptraj4.dcd": "", "cpptraj4-ucell.dcd": "ucell"}
    for program, files in [(str(prefix / "bin/cpptraj"), new), (old_cpptraj, old)]:
        script = "".join(f"trajout {out / name} {options}\n" for name, options in files.items())
        run([program], f"{start}{script}run\nquit\n")
    topologies = ["amber.prmtop", "cpptraj.psf", "cpptraj-ext.psf"]
    script = "".join(f"parmwrite out {out / name} {'ext' * ('ext' in name)}\n" for name in topologies)
    run([str(prefix / "bin/cpptraj")], f"parm in.prmtop\n{script}quit\n")
    for name, topology in zip([*new, *old], itertools.cycle(topologies)):
        answers.add(
            f"{name} --topology {topology} --exclude-molecule", system.first_frame() if "pdb" in name else system
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lmp", default="lmp")
    parser.add_argument("--amber", type=Path, default=os.environ.get("AMBERHOME"))
    parser.add_argument("--old-cpptraj", required=True)
    arguments = parser.parse_args()
    out = arguments.folder.resolve()
    system = make_system([[10, 10.5, 11, 80, 75, 100], [10.2, 10.4, 11.5, 78, 76, 103]])
    plane = make_system([[12, 13, 1, 90, 90, 90]], dims=2)
    answers = Answers()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        written = Path("files")  # relative, since some programs put the name into the file
        written.mkdir()
        write_with_ase(written, system, answers)
        write_with_mdanalysis(written, system, answers)
        write_split_atom_with_biopython(written)
        write_with_lammps(written, system, plane, answers, arguments.lmp)
        write_with_gromacs(written, system, answers)
        write_chain_with_gromacs(written)
        write_with_amber(written, system, answers, arguments.amber, arguments.old_cpptraj)
        (written / "counts.txt").write_text("\n".join([*answers.lines, ""]))
        for path in written.glob("[!.]*"):
            content = path.read_bytes()
            dated = path.suffix == ".gz"
            (out / path.name).write_bytes(gzip.compress(gzip.decompress(content), mtime=0) if dated else content)


if __name__ == "__main__":
    main()
