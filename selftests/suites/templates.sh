# SPDX-License-Identifier: GPL-2.0
# Each template builds outside the project, links to maple_rs.ko, and loads.
#: host
#: timeout 900

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for language in rust c; do
	cp -r templates/$language "$work"
	make -s -C "$work/$language"
	modinfo -F depends "$work/$language/hello_$language.ko" | grep -qx maple_rs
done
make -s exec FILES="$work/rust/hello_rust.ko $work/c/hello_c.ko" \
	CMD='insmod hello_rust.ko && insmod hello_c.ko && rmmod hello_rust hello_c && dmesg' >"$work/log"
for module in hello_rust hello_c; do
	grep -x "$module: 100-199 holds 1" "$work/log"
	grep -x "$module: 200-249 holds 2" "$work/log"
done
