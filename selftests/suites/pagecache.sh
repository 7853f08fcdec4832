# SPDX-License-Identifier: GPL-2.0
# Linux's page cache on the pipeline: each call, the same calls as with Linux's loops, and races.
#: flavor dropin debug-dropin
#: modules bench
#: programs pagecache-test mkfs.ext4
#: files selftests/pagecache/prepare.sh
#: cmdline brd.rd_size=65536 truncate_rs=off
#: settings SEEDS RACE_MS PIPELINE
#: timeout 600
#: load

[ "$(cat /sys/kernel/debug/truncate_rs/enabled /sys/kernel/debug/truncate_rs/batches)" = "N
0" ]
sh -e prepare.sh
pagecache-test calls differential races
