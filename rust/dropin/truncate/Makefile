# SPDX-License-Identifier: GPL-2.0
# Included by the kernel's mm/Makefile, once configs/dropin.patch is applied.

truncate_rs_src := $(MAPLE_RS)/rust/dropin/truncate

obj-y += truncate_rs.o truncate_rs_helpers.o
targets += truncate_rs_bindings.rs

include $(MAPLE_RS)/scripts/bindgen.mk

export TRUNCATE_RS_BINDINGS := $(abspath $(obj))/truncate_rs_bindings.rs

$(obj)/truncate_rs.o: $(truncate_rs_src)/truncate_rs.rs $(obj)/truncate_rs_bindings.rs FORCE
	+$(call if_changed_rule,rustc_o_rs)

truncate_rs_includes := -I$(truncate_rs_src) -I$(srctree)/mm

$(obj)/truncate_rs_bindings.rs: private bindgen_prefix := truncate_rs
$(obj)/truncate_rs_bindings.rs: private ccflags-y += $(truncate_rs_includes)
$(obj)/truncate_rs_bindings.rs: $(truncate_rs_src)/helpers.c $(truncate_rs_src)/bindgen_parameters FORCE
	$(call if_changed_dep,bindgen)

CFLAGS_truncate_rs_helpers.o := $(truncate_rs_includes) $(shim_flags)

$(obj)/truncate_rs_helpers.o: $(truncate_rs_src)/helpers.c FORCE
	$(call if_changed_rule,cc_o_c)
