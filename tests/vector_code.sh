#!/bin/sh
# Checks what the compiler made of the CPU's vector code: vector_code.sh OBJECT...
# Either fault leaves results right, and costs up to a third of the speed at small m.
set -eu

for object; do
  objdump --disassemble --demangle --no-show-raw-insn "$object" | awk -v object="$object" '
    function fail(fault) { print object ": " fault; failed = 1 }
    /^[0-9a-f]+ </ {
      name = $0
      if (name ~ /VectorOf|__vector/) fail("a call for each vector, to " name)
      if (name ~ /::add_(dots|rows)<[^(]*\(.*\)>:$/) loops[name] = ++count
    }
    /prefetch|prfm/ { prefetches[name] = 1 }
    END {
      if (!count) fail("no direct loop")
      for (name in loops) if (!(name in prefetches)) fail("no prefetch in " name)
      exit failed
    }'
done
