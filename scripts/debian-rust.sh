#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Adds to Debian's kernel headers in $2 what a Rust module needs and Debian does not ship:
# the metadata of the kernel's crates. $1 is the unpacked linux-source of the same version.
set -eu

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cp "$2/.config" "$build"
make -j"$(nproc)" -C "$1" O="$build" rustavailable olddefconfig prepare
headers=$(realpath "$2")
cd "$build"
cp --parents rust/*.rmeta rust/*.so rust/kernel/generated_*.rs scripts/target.json "$headers"
