#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Builds and runs the program $1 of tools/, after installing cargo if none is recent enough.
set -eu

recent_cargo() {
	minor=$(PATH=$path cargo --version 2>/dev/null | cut -d. -f2)
	[ "${minor:-0}" -ge 85 ]
}

# Prefer the system's cargo, as the runner does, so that nested runs find the tools up to date.
path=/usr/bin:$PATH
recent_cargo || path=$PATH
if ! recent_cargo || ! command -v cc >/dev/null; then
	cargo=cargo
	grep -qsx VERSION_CODENAME=bookworm /etc/os-release && cargo='cargo-web'
	if ! command -v apt-get >/dev/null; then
		echo "error: there is no apt here; please install gcc, and cargo 1.85 or later" >&2
		exit 1
	fi
	sudo=
	[ "$(id -u)" = 0 ] || sudo=sudo
	echo "==> these packages will be installed: $cargo gcc libc6-dev ca-certificates" >&2
	$sudo apt-get -qq update >&2 || echo "warning: some of apt's lists are out of date" >&2
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-remove \
		--no-install-recommends "$cargo" gcc libc6-dev ca-certificates >&2
	path=/usr/bin:$PATH
fi

program=$1
shift
quiet=--quiet
[ -e "build/tools/tool/$program" ] || quiet=
PATH=$path MAKEFLAGS='' cargo build $quiet --profile tool \
	--target-dir build/tools --package "$program" >&2
exec "build/tools/tool/$program" "$@"
