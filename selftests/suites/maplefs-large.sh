# SPDX-License-Identifier: GPL-2.0
# A file four times the guest's memory, backed by a disk. A pseries machine cannot be this small.
#: arch x86_64 um
#: programs maplefs-test
#: disk 2048
#: memory 128

maplefs-test large
