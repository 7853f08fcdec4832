#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# In the prepared Debian: dkms and make build the tarball. /root/guest gets what they installed.
set -eu
release=$(ls /lib/modules)
export KDIR="/lib/modules/$release/build"
rm -rf /usr/src/maple-rs-* /var/lib/dkms/maple-rs "/lib/modules/$release/updates" /root/guest /root/hello

tar -xf /root/maple-rs.tar.gz -C /usr/src
cd /usr/src/maple-rs-*
dkms install "maple-rs/${PWD##*-}" -k "$release"
modinfo -k "$release" maple_rs | grep 'filename:.*/updates/dkms/'

make -j"$(nproc)"
make ONLY=samples modules_install
cp -r templates /root/hello
for language in rust c; do
	make -C /root/hello/$language MAPLE_RS="$PWD" MODULES="$(echo "$PWD"/build/linux-*)"
done

mkdir /root/guest
cp -r --parents "/lib/modules/$release/updates" "/lib/modules/$release"/modules.* /root/guest
cp /root/hello/*/*.ko /root/guest
