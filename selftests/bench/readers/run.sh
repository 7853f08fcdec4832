#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the readers' workloads on the host, from the project's top folder. The C peers and the
# kernel's trees are compiled against the user-space headers that the kernel tests them with.
set -eu

here=selftests/bench/readers
out=build/host-bench
mkdir -p $out/generated
echo '#define CONFIG_64BIT 1' >$out/generated/autoconf.h
: >$out/generated/map-shift.h
shared=$KSRC/tools/testing/shared
clang -O2 -w -shared -fPIC -Wl,-Bsymbolic -ftls-model=initial-exec -fno-strict-aliasing \
	-D_LGPL_SOURCE -include $here/host.h -I$out -I"$shared" -I"$KSRC/tools/include" \
	-I"$KSRC/tools/arch/x86/include" -iquote "$KSRC/lib" -o $out/peers.so \
	$here/host.c selftests/bench/tree/peers/maple.c selftests/bench/tree/peers/rbtree.c \
	"$KSRC/lib/rbtree.c" "$shared/linux.c" "$KSRC/tools/lib/slab.c" -lurcu
cargo build --quiet --release --target-dir $out --package readers-bench
# Loaded from the start, liburcu has its thread-local state where it is cheap to reach.
LD_PRELOAD=$out/peers.so $out/release/readers-bench $out/peers.so \
	"$ROUNDS" "$WORKLOADS" "$IMPLEMENTATIONS"
