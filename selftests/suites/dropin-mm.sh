# SPDX-License-Identifier: GPL-2.0
# The kernel's mm selftests give the same results on the drop-in kernel as on the one with the C tree.
#: host
#: flavor dropin
#: slow
#: timeout 3600

results() {
	make -s exec FLAVOR="$1" CMDLINE="$2" ONLY=rust MEMORY=2048 TIMEOUT=1500 \
		PROGRAMS=mm-selftests FILES=selftests/mappings/mm-selftests.sh CMD='sh mm-selftests.sh'
}

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

count=0
for mmu in '' $([ "$ARCH" != powerpc ] || echo disable_radix); do
	results stock "$mmu" >"$scratch/stock"
	results dropin "$mmu" >"$scratch/dropin"
	while read -r program; do
		grep "^$program " "$scratch/stock" >"$scratch/expected"
		grep "^$program " "$scratch/dropin" | diff "$scratch/expected" - >&2 || printf 'not '
		tally=$(cut -d' ' -f2 "$scratch/expected" | grep -v '^exit' | sort | uniq -c | xargs)
		skip=$(grep -q "^$program passed" "$scratch/expected" || echo ' # SKIP nothing passes on stock')
		echo "ok $((count += 1)) $program${mmu:+ with $mmu}: $tally$skip"
	done <<-EOF
		$(cut -d' ' -f1 "$scratch/stock" | uniq)
	EOF
done
echo "1..$count"
[ "$count" -gt 0 ]
