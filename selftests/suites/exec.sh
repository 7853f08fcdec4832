# SPDX-License-Identifier: GPL-2.0
# `make exec` gives the command's output and nothing else, and fails when it should.
#: host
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

echo 1..4
head -c 300000 /dev/urandom >"$work/a file"
# shellcheck disable=SC2016
guest FILES="'$work/a file'" CMD='echo noise >&2; name="a file"; cat "$name"' >"$work/copy"
cmp "$work/a file" "$work/copy" || printf 'not '
echo 'ok - output is exact'
fails_saying 'failed with status 7' CMD='exit 7'
fails_saying 'WARNING: planted' CMD='echo "<4>WARNING: planted" >/dev/kmsg'
fails_saying 'the guest hung' CMD='sleep 1000' TIMEOUT=5
