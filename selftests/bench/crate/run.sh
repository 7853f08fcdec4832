#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the crate's workloads on the host, from the project's top folder.

exec cargo run --quiet --release --target-dir build/host-bench --package crate-bench -- \
	"$ROUNDS" "${OPERATIONS:-20000}" "${SIZES:-1000,65000,1000000}" "$WORKLOADS" "$IMPLEMENTATIONS"
