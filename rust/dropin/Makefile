# SPDX-License-Identifier: GPL-2.0
# Included by the kernel's lib/Makefile, once configs/dropin.patch is applied.

obj-y += maple_rs.o maple_rs_counters.o maple_rs_crash.o maple_rs_exports.o
obj-$(CONFIG_TRACEPOINTS) += maple_rs_events.o
obj-$(CONFIG_LOCKDEP) += maple_rs_lockdep.o
obj-$(CONFIG_CFI) += maple_rs_cfi.o

$(obj)/maple_rs.o: $(MAPLE_RS)/rust/dropin/maple_tree.rs FORCE
	+$(call if_changed_rule,rustc_o_rs)

$(obj)/maple_rs_crash.o: $(MAPLE_RS)/rust/dropin/crash.c FORCE
	$(call if_changed_rule,cc_o_c)

$(obj)/maple_rs_exports.o: $(MAPLE_RS)/rust/dropin/exports.c FORCE
	$(call if_changed_rule,cc_o_c)

$(obj)/maple_rs_events.o: $(MAPLE_RS)/rust/dropin/events.c FORCE
	$(call if_changed_rule,cc_o_c)

$(obj)/maple_rs_lockdep.o: $(MAPLE_RS)/rust/capi/lockdep.c FORCE
	$(call if_changed_rule,cc_o_c)

$(obj)/maple_rs_cfi.o: $(MAPLE_RS)/rust/capi/cfi.c FORCE
	$(call if_changed_rule,cc_o_c)

$(obj)/maple_rs_counters.o: $(MAPLE_RS)/rust/dropin/counters.c FORCE
	$(call if_changed_rule,cc_o_c)
