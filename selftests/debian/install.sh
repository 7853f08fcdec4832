#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a bare Debian 13: what a small server has, and a JVM and a compiler to run on it.
set -eu
export DEBIAN_FRONTEND=noninteractive

apt-get update
apt-get install -y --no-install-recommends systemd-sysv udev dbus cron procps gcc libc6-dev \
	openjdk-21-jdk-headless
apt-get clean
echo debian >/etc/hostname
