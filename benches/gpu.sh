#!/usr/bin/env bash
# The checks that need a GPU, inside the archive that `cargo xtask profile --pack` writes.
#
#     gpu.sh RESULTS [tests] [memcheck] [racecheck] [profile] [peers]
#
# With no step named it takes them all. Each leaves RESULTS/STEP.txt, and `peers` needs `profile`.
set -uo pipefail
mkdir -p "${1:?name a folder for the results}"
results=$(realpath "$1")
shift
[ $# -gt 0 ] || set -- tests memcheck racecheck profile peers
cd "$(dirname "$0")" || exit

# PyTorch's wheels bring cuBLAS and NVTX, which the system may lack.
if ! ldconfig -p | grep 'libcublas.so.1[23]' >/dev/null; then
    wheels=$(python3 -c 'import glob, site; print(*glob.glob(site.getsitepackages()[0] + "/nvidia/*/lib"), sep=":")')
    export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$wheels"
fi
export COEVO_TEST_GPU=1

# Runs every test program under a command. Only the shim can remove a barrier.
each_test() {
    local program status=0
    for program in tests/*; do
        "$@" "$program" --ignored --skip removed_barrier "${skipped[@]}" || status=1
    done
    return $status
}

step() {
    local skipped=()
    case $1 in
    tests) each_test env ;;
    memcheck | racecheck)
        # The longest proteins take too long here, and some tests run out of memory on purpose.
        skipped=(--skip 257 --skip long_protein --skip out_of_memory --skip a_failure)
        each_test compute-sanitizer --tool "$1" --error-exitcode 1
        ;;
    profile) ./profile --device cuda --alignment alignment.aln.gz --json "$results/profile.json" ;;
    peers) python3 gpu.py "$results/profile.json" alignment.aln.gz ;;
    *) echo "there is no step $1" && false ;;
    esac
}

failed=()
for name in "$@"; do
    step "$name" 2>&1 | tee "$results/$name.txt" || failed+=("$name")
done
echo "failed steps: ${failed[*]:-none}"
[ ${#failed[@]} = 0 ]
