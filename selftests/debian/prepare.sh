#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In a bare Debian 13: the backported kernel, and the steps of docs/modules.md that prepare for it.
set -eu
export DEBIAN_FRONTEND=noninteractive INITRD=No

apt-get update
apt-get install -y --no-install-recommends -t trixie-backports linux-headers-amd64 libelf-dev libdw-dev
release=$(ls /lib/modules)
version=$(dpkg-query -W -f '${Version}' "linux-headers-$release")
apt-get install -y --no-install-recommends \
	"linux-binary-$release" "linux-modules-$release" "linux-source-7.3=$version" dkms \
	rustc rust-src bindgen gcc make flex bison bc libssl-dev pahole python3
tar -xf /usr/src/linux-source-7.3.tar.xz -C /usr/src
/root/debian-rust.sh /usr/src/linux-source-7.3 "/lib/modules/$release/build"
rm -r /usr/src/linux-source-7.3*
