# coevo's results in PyMOL: `pymol view.pml`, or `pymol your_model.pdb view.pml` if coevo was
# given no structure. Your model must then be numbered as your sequence is.
python
import os
import pymol
from pymol import cmd

LISTS

if structure:
    cmd.load(os.path.join(os.path.dirname(pymol.__script__), structure), "structure")
atoms = {}
cmd.iterate(
    "%s and name CA and elem C" % ("structure" if structure else "all"),
    "atoms.setdefault(resi, []).append((chain, oneletter, '%s`%d' % (model, index)))",
    space={"atoms": atoms},
)
# The alpha carbons of each residue. In a model of your own, the letter must agree too.
found = [
    [atom for c, l, atom in atoms.get(number, []) if chain in (None, c) and (structure or l == letter)]
    for chain, number, letter, _, _ in residues
]
print(" coevo: %d of %d residues are in the structure" % (sum(map(bool, found)), len(residues)))

if any(found):
    cmd.show_as("cartoon", "polymer")
    cmd.color("gray80", "polymer")
    cmd.select("sites", "none", enable=0)
    for carbons, (_, _, _, probability, is_site) in zip(found, residues):
        if carbons and probability is not None:
            residue = "byres (%s)" % " or ".join(carbons)
            cmd.alter(residue, "b = %f" % probability)
            cmd.spectrum("b", "white_red", residue, 0, 1)
            if is_site:
                cmd.select("sites", residue, merge=1, enable=0)
    for name, colour, ends in pairs:
        lines = [(found[i][0], found[j][0]) for i, j in ends if found[i] and found[j]]
        for first, second in lines:
            cmd.distance(name, first, second, label=0, gap=0)
        if lines:
            cmd.color(colour, name)
    cmd.orient("polymer")
python end
