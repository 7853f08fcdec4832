# SPDX-License-Identifier: GPL-2.0
# The slices, with the kernel's own as the oracle: the hash MMU, and huge pages of 16 MiB.
#: arch powerpc
#: cmdline disable_radix
#: programs space-oracle

space-oracle --slices --set-max-map-count 0 2 600
