// SPDX-License-Identifier: GPL-2.0
/* What Rust cannot declare by itself: the module's version, and the exports that Kbuild lists. */

#include <linux/module.h>

MODULE_VERSION(MAPLE_RS_VERSION);

#define EXPORT_SYMBOL_RUST_GPL(sym) extern int sym; EXPORT_SYMBOL_GPL(sym)

#include "exports_generated.h"
