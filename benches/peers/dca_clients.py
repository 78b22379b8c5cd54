"""Lets EVcouplings and ConKit use coevo as they would use plmc and CCMpred.

    python dca_clients.py evcouplings COEVO PLMC_LINK ALIGNMENT.a2m FOCUS
    python dca_clients.py conkit MATRIX.mat CONTACTS.rr

Each prints what the client read as JSON. The ignored tests of `coevo plmc` and `coevo ccmpred` run
them and judge the result. Files are written to the working directory.
"""

import json
import subprocess
import sys


def evcouplings(coevo: str, plmc: str, alignment: str, focus: str) -> dict[str, float]:
    """Runs `plmc` with EVcouplings' sample settings, and compares its mutation scan with ours."""
    from evcouplings.couplings import CouplingsModel
    from evcouplings.couplings.pairs import read_raw_ec_file
    from evcouplings.couplings.tools import run_plmc

    result = run_plmc(
        alignment,
        "pairs.txt",
        "fit.model",
        focus_seq=focus,
        theta=0.8,
        ignore_gaps=True,
        iterations=100,
        lambda_h=0.01,
        lambda_J=4.18,
        cpu=2,
        binary=plmc,
    )
    full = CouplingsModel("fit.model")
    independent = full.to_independent_model()
    scan = subprocess.check_output([coevo, "mutate", "fit.model"], text=True)
    rows = [line.split("\t") for line in scan.splitlines()[1:]]
    errors = [
        max(abs(model.smm(int(row[0][1:-1]), row[0][-1]) - float(row[column])) for row in rows)
        for column, model in ((1, full), (2, independent))
    ]
    return {
        "valid_sequences": int(result.num_valid_seqs),
        "sites": int(result.num_valid_sites),
        "region_start": int(result.region_start),
        "iterations": len(result.iteration_table),
        "pairs": len(read_raw_ec_file("pairs.txt")),
        "mutants": len(rows),
        "epistatic_error": float(errors[0]),
        "independent_error": float(errors[1]),
    }


def conkit(matrix: str, contacts: str) -> dict[str, list[int]]:
    """The best pair of each file."""
    from conkit.io import read

    best = {}
    for path, kind in ((matrix, "ccmpred"), (contacts, "casprr")):
        pair = max(read(path, kind).top_map, key=lambda contact: contact.raw_score)
        best[kind] = sorted([int(pair.res1_seq), int(pair.res2_seq)])
    return best


if __name__ == "__main__":
    client, *paths = sys.argv[1:]
    print(json.dumps(evcouplings(*paths) if client == "evcouplings" else conkit(*paths)))
