#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Says in a sentence why the modules cannot be built against the kernel in $1, if they cannot.

refuse() {
	echo "error: $*" >&2
	exit 1
}

config=$1/include/config/auto.conf
option() { sed -n "s/^CONFIG_$1=//p" "$config" | tr -d '"'; }

case $PWD$1 in
*[' :%']*) refuse "the kernel's build system cannot work in paths that hold a space, a colon or a percent sign." ;;
esac
if [ ! -f "$1/Makefile" ] || [ ! -f "$config" ]; then
	refuse "KDIR=$1 is not a built kernel or its headers; name one, or let \`make run\` build one."
fi
release=$(cut -s -d'"' -f2 "$1/include/generated/utsrelease.h" 2>/dev/null)
case $release in
7.3 | 7.3[!0-9]*) ;;
*) refuse "the kernel in $1 is Linux ${release:-of no known version}, and maple-rs supports only 7.3." ;;
esac
[ "$(option RUST)" = y ] || refuse "the kernel in $1 was built without Rust (CONFIG_RUST)."
[ "$(option 64BIT)" = y ] || refuse "the kernel in $1 is not 64-bit, which maple-rs needs."
[ -f "$1/rust/libkernel.rmeta" ] ||
	refuse "$1 lacks rust/libkernel.rmeta, which a Rust module needs; docs/modules.md says how to get it."

wanted=$(option RUSTC_VERSION_TEXT)
found=$(${RUSTC:-rustc} --version 2>/dev/null)
[ "$found" = "$wanted" ] ||
	refuse "the kernel was built with $wanted, and its modules need that very compiler first on the PATH, where there is ${found:-none}."
command -v "${BINDGEN:-bindgen}" >/dev/null || refuse "bindgen is not on the PATH."
