// SPDX-License-Identifier: GPL-2.0
/* The same loops once more, which Kbuild switches over to this tree with one compiler flag. */

#define NAMED(name) capi_##name
#include "maple.c"
