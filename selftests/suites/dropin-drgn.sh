# SPDX-License-Identifier: GPL-2.0
# vmcoreinfo names the tree, and with maple_drgn.py drgn reads either one from /proc/kcore.
#: host
#: flavor stock dropin
#: arch x86_64
#: config configs/strict.config
#: modules rust
#: slow
#: timeout 5400

paths=$(make -s paths ONLY=rust)
eval "$paths"
share=$(mktemp -d)
trap 'rm -r "$share"' EXIT
cp "$KDIR/vmlinux" scripts/maple_drgn.py scripts/maple_nodes.py "$share"
verdict() {
	[ "$1" = 0 ] || printf 'not '
	echo "ok - $2"
}

cat >"$share/helpers.py" <<'END'
import sys
from drgn.helpers.linux.irq import for_each_irq_desc
from drgn.helpers.linux.mm import vma_find
from drgn.helpers.linux.pid import find_task
from maple_drgn import *
mm = find_task(int(sys.argv[1])).mm
for line in open("maps"):
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    assert vma_find(mm, end - 1).vm_start == start
assert not vma_find(mm, 0)
print("height", mm.mm_mt.ma_flags.value_() >> 2 & 31)
print("interrupts", *(irq for irq, _ in for_each_irq_desc()))
END
# shellcheck disable=SC2016
make -s exec ONLY=rust ROOT=host PROGRAMS='drgn mappings' SHARE="$share" MEMORY=2048 TIMEOUT=900 CMD='
	set -e; cd /share
	head -c 65536 /proc/kcore >notes
	ls /sys/kernel/irq | sort -n | xargs echo interrupts >interrupts
	pid=$(mappings hold)
	grep -vF "[vsyscall]" /proc/$pid/maps >maps
	drgn -q -k --no-default-symbols -s vmlinux maple_drgn.py $pid >listed
	drgn -q -k --no-default-symbols -s vmlinux helpers.py $pid >found'
cd "$share" || exit

set +e
echo 1..5
grep -aq '^PAGESIZE=' notes &&
	[ "$(grep -acx CONFIG_MAPLE_TREE_RS=y notes)" = "$(echo "$FLAVOR" | grep -c dropin)" ]
verdict $? 'vmcoreinfo has the option only on the drop-in'
[ "$(wc -l <maps)" -gt 1000 ] && awk '{ print $1, $2, $3 ($6 ? " " $6 : "") }' maps | diff - listed >&2
verdict $? 'the script lists what /proc/PID/maps does'
grep -qx 'height [3-5]' found
verdict $? "drgn's vma_find() finds each mapping, in three levels or more"
grep interrupts found | diff interrupts - >&2
verdict $? "drgn's for_each_irq_desc() finds each interrupt"
[ "$(llvm-nm vmlinux | grep -Ec ' mt_(slots|pivots)$')" = 2 ]
verdict $? 'the kernel has the two tables without which crash opens no dump'
