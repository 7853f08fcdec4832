# SPDX-License-Identifier: GPL-2.0
# A kernel that cannot take the modules is explained in one sentence, and nothing is compiled.
#: host
#: plain
#: arch x86_64 um
#: flavor stock

fake=$(mktemp -d)
trap 'rm -rf "$fake"' EXIT

# Spoils a copy of the kernel's settings with the sed script $1, and expects the words $2.
refused() {
	(cd "$KDIR" && cp --parents -t "$fake" Makefile include/config/auto.conf include/generated/utsrelease.h)
	sed -i "$1" "$fake/include/config/auto.conf" "$fake/include/generated/utsrelease.h"
	said=$(make -s KDIR="$fake${3:-}" 2>&1 | grep -v '^make.*Error 1$')
	case $(echo "$said" | wc -l):$said in
	1:*"$2"*) echo "ok - $2" ;;
	*) echo "not ok - $2: $said" ;;
	esac
}

echo 1..5
refused '' 'is not a built kernel' /nowhere
refused '' 'lacks rust/libkernel.rmeta'
mkdir "$fake/rust" && touch "$fake/rust/libkernel.rmeta"
refused '/^CONFIG_RUST=/d' 'without Rust'
refused '/UTS_RELEASE/s/"7\.3/"7.30/' 'supports only 7.3'
refused 's/^\(CONFIG_RUSTC_VERSION_TEXT=\).*/\1rustc 1.2.3/' 'built with rustc 1.2.3'
