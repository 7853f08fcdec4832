# SPDX-License-Identifier: GPL-2.0
# MAPLE_RS is the maple-rs source, KDIR the kernel, and MODULES the folder into which
# maple-rs was built for it. `eval "$(make -s -C path/to/maple-rs paths)"` sets all three.

$(if $(and $(MAPLE_RS),$(MODULES)),,$(error set MAPLE_RS and MODULES, as `make paths` does))
include $(MAPLE_RS)/scripts/kernel.mk

.PHONY: modules modules_install clean
modules modules_install clean:
	@$(check_kernel)
	+@$(kbuild) $@
