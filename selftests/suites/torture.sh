# SPDX-License-Identifier: GPL-2.0
# `make torture`: half the time for the tree, and half for truncation against faults and eviction.
#: load maple_rs maplefs
#: settings MINUTES SEED VALIDATE
#: programs maplefs-test
#: cpus 2
#: disk 512
#: timeout 900
#: slow

seconds=$((${MINUTES:-1} * 30))

echo 1..2
modprobe maple_rs_torture seconds=$seconds seed="${SEED:-0}" validate="${VALIDATE:-0}"
echo "ok 1 the tree, on$(dmesg | grep -o ' [0-9]* CPUs: .*' | tail -n 1)"

end=$(($(date +%s) + seconds))
rounds=0
while [ "$(date +%s)" -lt $end ]; do
	RACE_MS=1000 maplefs-test races >results || { cat results >&2; exit 1; }
	rounds=$((rounds + 1))
done
echo "ok 2 truncation, $rounds times $(grep -c '^ok' results) races"
