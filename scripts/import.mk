# SPDX-License-Identifier: GPL-2.0
# Included by a Kbuild whose modules use maple_rs, from Rust or from C.
#
# MAPLE_RS is the project's source, and MODULES the folder that holds its
# Module.symvers for the same kernel.

maple_rs_extern := --extern=maple_rs=$(MODULES)/rust/libmaple_rs.rmeta
export maple_rs_extern

subdir-rustflags-y += $(maple_rs_extern)
subdir-ccflags-y += -I$(MAPLE_RS)/include

# um compiles Rust as PIE, with relocations that its module loader rejects.
subdir-rustflags-$(CONFIG_UML) += -Crelocation-model=static -Ccode-model=large

# The project's own modules are linked in the same run as maple_rs.ko.
ifneq ($(MODULES),$(CURDIR))
KBUILD_EXTRA_SYMBOLS += $(MODULES)/Module.symvers
endif

# For gdb, whatever the kernel was built with.
ifdef DEBUG_INFO
subdir-rustflags-y += -Cdebuginfo=2
subdir-ccflags-y += -g
endif
