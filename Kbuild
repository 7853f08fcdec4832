# SPDX-License-Identifier: GPL-2.0
# maple_rs.ko, then each folder of samples/ and selftests/ that has a Kbuild.

users := $(patsubst $(src)/%/Kbuild,%, \
	$(wildcard $(src)/samples/*/Kbuild $(src)/selftests/*/Kbuild))

# ONLY names the folders to build beside rust/; ONLY=rust is maple_rs.ko alone.
ifneq ($(ONLY),)
unknown := $(filter-out rust samples selftests $(notdir $(users)),$(ONLY))
$(if $(unknown),$(error ONLY=$(unknown) is none of: rust samples selftests $(notdir $(users))))
users := $(filter $(addprefix %/,$(ONLY)) $(addsuffix /%,$(ONLY)),$(users))
endif

# Rust's tests vanish without a word unless KUnit is built in.
export if_kunit := $(if $(filter y,$(CONFIG_KUNIT)),m)

obj-m += rust/ $(addsuffix /,$(users))

# They read the crate's metadata.
$(users): rust

override MAPLE_RS := $(abspath $(srcroot))
override MODULES := $(CURDIR)
include $(src)/scripts/import.mk
