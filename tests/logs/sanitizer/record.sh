#!/usr/bin/env bash
# Records the logs in this folder again. Needs a GPU, nvcc and compute-sanitizer.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
nvcc -arch=native -lineinfo faults.cu -o "$scratch/faults"

# record NAME TOOL FAULT, with the options of src/engine/sanitizer.c
record() {
  rm -f "$1.log"
  compute-sanitizer --tool "$2" --log-file "$1.log" --report-api-errors=no \
    --show-backtrace=device --print-limit=5 "$scratch/faults" "$3" || true
}

record memcheck_clean memcheck none
record memcheck_one memcheck overflow
record memcheck_many memcheck overflows
record racecheck_clean racecheck none
record racecheck_error racecheck race
record racecheck_warning racecheck race_in_warp
record initcheck initcheck uninitialized
record synccheck synccheck wrong_mask
record program_aborts memcheck abort
record no_cuda_call memcheck no_cuda
CUDA_VISIBLE_DEVICES='' record no_device memcheck none
rm "$scratch/faults"
record no_program memcheck none

{
  nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
  compute-sanitizer --version | grep Version
} >recorded_with.txt
