// SPDX-License-Identifier: GPL-2.0
/* Exports the symbols that rust/Kbuild lists, which Rust cannot do by itself. */

#include <linux/export.h>

#define EXPORT_SYMBOL_RUST_GPL(sym) extern int sym; EXPORT_SYMBOL_GPL(sym)

#include "exports_generated.h"
