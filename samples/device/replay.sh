#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Replays the trace $1 on /dev/maple_rs, with the output and the exit status of maple-replay.

exec 3<>/dev/maple_rs 4<"$1"
# The device itself says why it refused a line, so a failed write needs no second message.
error=$(cat <&4 2>&1 >&3)
cat <&3 2>/dev/null
status=$(sed -n 's/^status:\t//p' /proc/$$/fdinfo/3)
sed -n 's/^message:\t//p' /proc/$$/fdinfo/3 >&2
if [ -n "$error" ] && [ "$status" != 2 ]; then
	echo "$error" >&2
	exit 2
fi
exit "$status"
