# SPDX-License-Identifier: GPL-2.0
# Included by a Makefile: $(kbuild) runs the build system of the kernel in KDIR on
# this folder, and $(check_kernel) says why that cannot work, if it cannot.

KDIR ?= /lib/modules/$(shell uname -r)/build

check_kernel := '$(dir $(lastword $(MAKEFILE_LIST)))check-kernel.sh' '$(KDIR)'

# The kernel's configuration says which architecture and compiler it needs.
config = $(shell grep -qsx CONFIG_$(1)=y $(KDIR)/include/config/auto.conf && echo y)
kbuild = $(MAKE) --no-print-directory -C $(KDIR) M=$(CURDIR) \
	$(if $(call config,UML),ARCH=um)$(if $(call config,PPC64),ARCH=powerpc)$(if $(call config,ARM64),ARCH=arm64) \
	LLVM=$(if $(call config,CC_IS_CLANG),$(or $(LLVM),1))
