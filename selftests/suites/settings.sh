# SPDX-License-Identifier: GPL-2.0
# A setting that is wrong, or that the target would ignore, is refused before anything is built.
#: host
#: plain
#: arch x86_64 um
#: flavor stock

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The modules are built already for this architecture.
built=$ARCH
unset ARCH FLAVOR
count=0

# refused WORDS ARGUMENT...
refused() {
	words=$1
	shift
	if make -s "$@" >"$work/said" 2>&1 || ! grep -qF -e "$words" "$work/said" ||
		grep -q -e '==> building' -e KTAP "$work/said"; then
		cat "$work/said" >&2
		printf 'not '
	fi
	echo "ok $((count += 1)) make $*"
}

refused 'no suite is called' test FILTER=tree,tarces
refused 'has an empty name' test FILTER=tree,
refused 'failslab: the suites of that name need another' test FILTER=traces,failslab
refused 'did you mean FLAVOR?' test FILTER=traces FLAVOUR=debug
refused 'did you mean ARCH?' exec CMD=true arch=um
refused 'there is no setting KERNEL' exec CMD=true KERNEL=debug
refused 'would ignore ROOT, which is for: exec' test FILTER=traces ROOT=host
refused 'would ignore DISK' paths DISK=100
refused 'none of these tests takes MINUTES' test FILTER=traces MINUTES=5
refused 'PART=arm: expected any of' test-all PART=arm
refused 'PART=strict: FILTER, ARCH' test-all PART=strict ARCH=powerpc
refused 'would ignore PART, which is for: test-all' test PART=strict
refused 'needs a target' FLAVOR=debug
refused MINUTES=ten torture MINUTES=ten
refused MINUTES=0 torture MINUTES=0
refused VALIDATE=maybe torture VALIDATE=maybe
refused MEMORY=1G test FILTER=traces MEMORY=1G
refused 'uses at most 1' exec CMD=true ARCH=um CPUS=2
refused 'ONLY=devise is none of' exec CMD=true ONLY=devise
refused 'PROGRAMS: fxs' exec CMD=true PROGRAMS=fxs
refused 'ROOT=guest: expected' exec CMD=true ROOT=guest
refused "cannot run this host's programs" exec CMD=true ROOT=host ARCH=powerpc
refused 'is not a folder' exec CMD=true SHARE=COPYING
refused 'cannot read no.config' exec CMD=true CONFIG=no.config
refused 'COPYING:1: expected' test FILTER=traces CONFIG=COPYING

mkdir -p "$work/cache/entry"
touch "$work/cache/entry.lock"
left() { MAPLE_RS_CACHE=$work/cache make -s cache "$@" | grep -c entry; }
[ "$(left CLEAR=no) $(left CLEAR=perhaps 2>/dev/null) $(left) $(left CLEAR=yes)" = '1 0 1 0' ] || printf 'not '
echo "ok $((count += 1)) only a yes clears the cache"

make -s test FILTER=traces ARCH="$built" ONLY=rust MEMORY=3 >"$work/said" 2>&1 || true
grep -q 'too much for 3 MiB of memory' "$work/said" || printf 'not '
echo "ok $((count += 1)) the suites get MEMORY"
echo "1..$count"
