# SPDX-License-Identifier: GPL-2.0
# CONFIG changes the kernel that boots, and an option that cannot hold is named before any build.
#: host
#: plain
#: arch x86_64 um
#: flavor dropin
#: modules rust
#: slow
#: timeout 1800

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
guest() { make -s exec ONLY=rust "$@" 2>"$work/errors"; }
# refused LINE WORDS
refused() {
	printf '# mine\n%s\n' "$1" >"$work/bad"
	if guest CONFIG="$work/bad" CMD=true || ! grep -q "$2" "$work/errors" ||
		grep -q '==> building' "$work/errors"; then printf 'not '; fi
	echo "ok - refuses $1"
}

echo 1..5
refused CONFIG_NO_SUCH_FS=y 'bad:2: CONFIG_NO_SUCH_FS=y'
refused CONFIG_BLOCK=m 'bad:2: CONFIG_BLOCK=m'
refused CONFIG_RUST=n 'that the modules need'

printf 'CONFIG_BLK_DEV_RAM_COUNT=5\nCONFIG_OVERLAY_FS=n\n' >"$work/first"
printf 'CONFIG_BLK_DEV_RAM_COUNT=3 \r\n' >"$work/second"
probe='echo /dev/ram*; grep -o -e ext4 -e overlay /proc/filesystems'
[ "$(guest CONFIG="$CONFIG $work/first $work/second" CMD="$probe" | xargs)" = \
	'/dev/ram0 /dev/ram1 /dev/ram2 ext4' ] || printf 'not '
echo "ok - later fragments override earlier ones, and the flavour's"

[ -e "$KDIR/vmlinux" ] && guest CMD='test -e /dev/ram15' && ! grep -q '==> copying' "$work/errors" ||
	printf 'not '
echo 'ok - the drop-in kernel without them is kept'
