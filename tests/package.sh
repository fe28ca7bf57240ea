#!/bin/sh
# Installs the build in $1, and builds and runs the examples against that, outside the tree.
set -eu

root=$(dirname "$0")/..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cmake --install "$1" --prefix "$scratch/prefix"
cp -r "$root/examples" "$scratch/source"
cmake -S "$scratch/source" -B "$scratch/build" -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build "$scratch/build" --target linear
"$scratch/build/linear" | grep -Fx 'y[0] = 128'
"$scratch/prefix/bin/heddle" devices

library=$(find "$scratch/prefix" -name libheddle.so)
echo "The library exports only what Heddle's headers call, and links nothing of CUDA's:"
if nm -DC --defined-only "$library" | grep -Ev 'heddle(::|_)'; then exit 1; fi
if nm -DC --defined-only "$library" | grep -F heddle::detail | grep -v leading_dimension; then exit 1; fi
if ldd "$library" | grep -E 'libcu|libnv'; then exit 1; fi
