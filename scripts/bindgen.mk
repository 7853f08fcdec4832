# SPDX-License-Identifier: GPL-2.0
# Included by a Kbuild that binds a file of C shims: `$(call if_changed_dep,bindgen)`.
#
# The file is the rule's first prerequisite, and has a bindgen_parameters beside it. With
# bindgen_prefix set to name, Rust sees name_helper_X() as X() and NAME_CONST_X as X.

# Only Rust calls the shims, so they have no prototypes.
shim_flags := -Wno-missing-prototypes -Wno-missing-declarations \
	$(call cc-disable-warning,null-pointer-arithmetic)

# Only the flags that can change a declaration or a layout are passed, since libclang rejects many
# of GCC's others.
bindgen_target = $(if $(CONFIG_PPC64),powerpc64le-linux-gnu,$(shell $(CC) $(CLANG_FLAGS) -dumpmachine))
bindgen_c_flags = $(subst -include=,-include$(space),$(filter \
	-Wp$(comma)% -nostdinc -I% -D% -U% -include=% -std=% -m32 -m64 -m%-endian \
	-fms-% -fshort-% -funsigned-char -fexperimental-late-parse-attributes \
	-frandomize-layout-%,$(subst -include$(space),-include=,$(strip $(c_flags)))))

quiet_cmd_bindgen = BINDGEN $@
      cmd_bindgen = \
	$(BINDGEN) $< $(shell grep -Ev '^$(pound)|^$$' $(<D)/bindgen_parameters) \
		--rust-target 1.85 --use-core --ctypes-prefix ffi --no-layout-tests \
		--no-doc-comments --no-debug '.*' --no-recursive-allowlist -o $@ -- \
		$(bindgen_c_flags) --target=$(bindgen_target) -w -fno-builtin -D__BINDGEN__; \
	sed -Ei -e 's/pub fn ($(bindgen_prefix)_helper_(\w+))/$(pound)[link_name = "\1"] pub fn \2/g' \
		-e 's/pub const $(bindgen_prefix)_CONST_/pub const /gI' $@
