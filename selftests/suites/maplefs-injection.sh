# SPDX-License-Identifier: GPL-2.0
# Each slab and page allocation of a call on maplefs fails in turn.
#: programs maplefs-test
#: disk 512
#: flavor debug debug-dropin

maplefs-test injection
