#!/bin/sh
# Links with Zig, for the target in this file's name: zig-cc-TARGET. It lies beside cargo-zigbuild,
# which translates rustc's arguments.

# That would drop a DLL's list of exports, and every symbol would be exported.
for argument; do
  shift
  case $argument in -Wl,*.def) argument=${argument#-Wl,} ;; esac
  set -- "$@" "$argument"
done

export CARGO_ZIGBUILD_PYTHON_PATH="${0%/*}/python"
exec "${0%/*}/cargo-zigbuild" zig cc -- -target "${0##*/zig-cc-}" "$@"
