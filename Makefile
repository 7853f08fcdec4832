# SPDX-License-Identifier: GPL-2.0
# `make KDIR=…` builds the modules against that kernel; see `make help` for the rest.

define help
Against a kernel of your own, installing nothing:
  make KDIR=DIR                  build the modules, into build/
  make KDIR=DIR modules_install  install maple_rs.ko

In a guest, after getting the packages, source and kernels that it takes:
  make run                       replay a JVM's mappings and truncate files, beside Linux's own code
  make test [FILTER=NAME]        host tests, then the guest suites on x86_64 and powerpc
  make test-all [PART=NAME]      the same with the slow tests, on every flavour, arm64 and a strict kernel
  make test-debian [PART=NAME]   as root: the modules on Debian's kernel, and Debian on the drop-in
  make torture [MINUTES=N]       race the tree, then truncation; also SEED=N, VALIDATE=1
  make replay TRACE=FILE         replay a trace through /dev/maple_rs
  make exec CMD='…' [FILES='…']  run a command in a folder that holds FILES
  make shell                     an interactive guest
  make bench [FILTER=NAME]       the benchmarks; also METERS, SIZES, IMPLEMENTATIONS, BASE=OLD.tsv
  make bench-trace TRACE=FILE    time a trace, such as one from maple-record, on this tree and on C's
  make bench-report, bench-docs  show the last run again, or put it into the manual
  make profile FILTER=NAME       profile a benchmark
  make gdb [CMD='…']             the guest under gdb, which gains `maple-tree EXPRESSION`
  make paths                     shell assignments for building other modules

Housekeeping:
  make lint                      rustfmt, clippy, shellcheck, pyflakes and mypy
  make doc                       the API reference
  make rust-analyzer             rust-project.json, for an editor
  make dist                      a tarball of the source, in build/
  make cache [CLEAR=1]           show or empty the cache of kernels
  make clean                     remove build/ and target/

Variables, which a target refuses if it has no use for them:
  ARCH=x86_64|powerpc|arm64|um  FLAVOR=stock|debug|dropin|debug-dropin
  CONFIG='FILE…'   your own fragments of kernel options, over the flavour's
  ONLY='FOLDER…'   the modules to build: samples, selftests, a folder in them, or rust for none.
                   exec, shell, gdb and paths default to samples
  MEMORY=MiB  CPUS=N  DISK=MiB  CMDLINE='…'  PROGRAMS='fsx fio stress-ng'   the guest
  ROOT=host        exec and shell get the host's programs, read-only (x86_64 and um)
  SHARE=DIR        a folder of the host that the guest can write, as /share
  TIMEOUT=SECONDS  after which a guest counts as hung (300)
  ALLOW=TEXT       a complaint in the kernel's log that is expected
  LOG=1            show the kernel's log as it comes
  KSRC=DIR         your own Linux 7.3 source, which is copied and left unchanged
  MAPLE_RS_CACHE=DIR  where kernels are kept (~/.cache/maple-rs)
endef

# The tools refuse a variable of the command line that no goal uses. Those of a calling make are its own.
given := $(foreach name,$(.VARIABLES),$(if $(findstring command,$(origin $(name))),$(name)))
export MAPLE_RS_GIVEN := $(if $(filter 0,$(MAKELEVEL)),$(given))
export MAPLE_RS_GOALS := $(MAKECMDGOALS)

include scripts/kernel.mk

BUILD ?= build/$(notdir $(realpath $(KDIR)))
kbuild += MO=$(abspath $(BUILD))

# These reach the tools as they were typed, dollar signs included.
override CMD := $(value CMD)
override FILES := $(value FILES)
override TRACE := $(value TRACE)
override CONFIG := $(value CONFIG)
override SHARE := $(value SHARE)
export CMD FILES TRACE CONFIG SHARE

bench_goals := run bench bench-trace bench-report bench-docs profile
runner_goals := test test-all test-debian torture replay exec shell paths gdb lint doc rust-analyzer dist cache
.PHONY: modules modules_install kernel-rust-analyzer help clean $(runner_goals) $(bench_goals)

# Without a goal, these would be dropped and the modules built for the running kernel.
misplaced := $(if $(MAKECMDGOALS),,$(filter FLAVOR FLAVOUR CONFIG FILTER CMD,$(MAPLE_RS_GIVEN)))

modules:
	$(if $(misplaced),$(error $(misplaced) needs a target, such as test or exec; see `make help`))
	@$(check_kernel)
	$(if $(call config,KUNIT)$(ONLY),,@echo 'note: the selftests that need CONFIG_KUNIT=y are left out' >&2)
	+@$(kbuild) modules

# The samples and selftests stay out of the system's modules, unless ONLY names them.
# Without a System.map, as in Debian's headers, kbuild leaves depmod out.
modules_install:
	@$(check_kernel)
	+@$(kbuild) ONLY='$(or $(ONLY),rust)' modules
	+@$(kbuild) modules_install
	@[ -e $(KDIR)/System.map ] || depmod -b '$(INSTALL_MOD_PATH)/' \
		"$$(cut -s -d'"' -f2 $(KDIR)/include/generated/utsrelease.h)"

kernel-rust-analyzer:
	+@$(kbuild) rust-analyzer

$(runner_goals):
	@scripts/tool.sh maple-runner $@

$(bench_goals):
	@scripts/tool.sh maple-bench $@

help:
	@:$(info $(help))

clean:
	rm -rf build target
