# SPDX-License-Identifier: GPL-2.0
# `make exec` gives the command's output and nothing else, and fails when it should.
#: host
#: plain
#: arch x86_64 um
#: flavor stock

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
guest() { make -s exec ONLY=rust "$@" 2>"$work/errors"; }
fails_saying() {
	words=$1
	shift
	if guest "$@" || ! grep -q "$words" "$work/errors"; then printf 'not '; fi
	echo "ok - $words"
}

echo 1..6
head -c 300000 /dev/urandom >"$work/a file"
# shellcheck disable=SC2016
guest FILES="'$work/a file'" CMD='echo noise >&2; name="a file"; cat "$name"' >"$work/copy"
cmp "$work/a file" "$work/copy" || printf 'not '
echo 'ok - output is exact'
fails_saying 'failed with status 7' CMD='exit 7'
fails_saying 'WARNING: planted' CMD='echo "<4>WARNING: planted" >/dev/kmsg'
fails_saying 'the guest hung' CMD='sleep 1000' TIMEOUT=5

if guest CMD='echo lost' >/dev/full || ! grep -q 'No space left' "$work/errors"; then printf 'not '; fi
echo 'ok - output that cannot be written is an error'

# As from a terminal, the signal goes to a whole process group. The boot's folder links to SHARE.
boot_folder() { find build/guests -lname "$work" 2>/dev/null | grep -q .; }
setsid env --default-signal=INT make -s exec ONLY=rust SHARE="$work" 2>"$work/errors" \
	CMD="echo '<5>marked $$' >/dev/kmsg; touch /share/up; sleep 200" &
until [ -e "$work/up" ]; do
	kill -0 $!
	sleep 0.2
done
boot_folder
kill -INT -$!
if wait $! || boot_folder || ! grep -q "marked $$" "build/logs/$ARCH-stock-exec.log"; then printf 'not '; fi
echo 'ok - Ctrl-C keeps the log, and no temporary folder'
