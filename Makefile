# SPDX-License-Identifier: GPL-2.0
# `make KDIR=…` builds the modules against that kernel; see `make help` for the rest.

KDIR ?= /lib/modules/$(shell uname -r)/build
BUILD ?= build/$(notdir $(realpath $(KDIR)))

# The kernel's configuration says which architecture and compiler it needs.
config = $(shell grep -qsx CONFIG_$(1)=y $(KDIR)/include/config/auto.conf && echo y)
kbuild = $(MAKE) -C $(KDIR) M=$(CURDIR) MO=$(abspath $(BUILD)) \
	$(if $(call config,UML),ARCH=um,$(if $(call config,PPC64),ARCH=powerpc)) \
	LLVM=$(if $(call config,CC_IS_CLANG),$(or $(LLVM),1))

.PHONY: modules modules_install
modules modules_install:
	+@$(kbuild) $@
