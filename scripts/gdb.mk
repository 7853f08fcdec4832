# SPDX-License-Identifier: GPL-2.0
# Included by the kernel's scripts/gdb/linux/Makefile, once configs/dropin.patch is applied.
# They are copies, so that the kernel's scripts can be shipped without this project.

always-y += maple_rs.py maple_nodes.py

$(obj)/maple_rs.py: $(MAPLE_RS)/scripts/gdb.py FORCE
	$(call if_changed,copy)

$(obj)/maple_nodes.py: $(MAPLE_RS)/scripts/maple_nodes.py FORCE
	$(call if_changed,copy)
