# SPDX-License-Identifier: GPL-2.0
# In Debian's own kernel: the installed modules load and work, and so do the templates.
set -eu
uname -r

modprobe test_maple_rs
dmesg | grep -E ' ([1-9][0-9]*) of \1 tests passed'

modprobe maple_rs_device
sh replay.sh cases/spanning.trace >/dev/null

modprobe maplefs
mount -t maplefs none /mnt
cp -r cases /mnt
diff -r cases /mnt/cases

for module in hello_rust hello_c; do
	insmod /$module.ko
	dmesg | grep "$module: 200-249 holds 2"
done
