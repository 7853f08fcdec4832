// SPDX-License-Identifier: GPL-2.0
/* The C tree's peer once more, which Kbuild switches over to this tree with one compiler flag. */

#include <maple_marks.h>

#define PEER capi_peer
#include "maple.c"
