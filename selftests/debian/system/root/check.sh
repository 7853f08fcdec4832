# SPDX-License-Identifier: GPL-2.0
# In a Debian that is booting: waits for systemd, runs a compile and a JVM, and lists each trouble.
set -eu

state=$(systemctl is-system-running --wait) || true
echo "Linux $(uname -r), $FLAVOR: systemd is $state"

if [ "$FLAVOR" = dropin ]; then
	[ "$(grep -c ' mas_wr_store_entry$' /proc/kallsyms)" = 0 ]
else
	grep -q ' mas_wr_store_entry$' /proc/kallsyms
fi

printf '#include <stdio.h>\nint main(void) { return printf("%%d\\n", 6 * 7) < 0; }\n' >answer.c
gcc -O2 -o answer answer.c
[ "$(./answer)" = 42 ]
echo 'gcc compiled a program, which ran'

[ "$(java Mappings.java)" = '64 threads read back 2016' ]
echo 'a JVM compiled a program, whose threads mapped and truncated files'

if [ "$FLAVOR" = dropin ]; then
	batches=$(cat /sys/kernel/debug/truncate_rs/batches)
	[ "$batches" -gt 0 ]
	echo "truncation took $batches batches through Rust"
fi

systemctl list-units --failed --plain --no-legend >failed
dmesg --notime --level=err+ >errors
{
	[ "$state" = running ] || echo "systemd is $state"
	sed 's/ .*//; s/^/failed unit /' failed
	sed 's/[0-9][0-9]*/N/g; s/^/in the log: /' errors
	grep -vx 0 /proc/sys/kernel/tainted | sed 's/^/taint /'
} | sed 's/^/trouble: /'
