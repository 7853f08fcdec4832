/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The headers behind linux::bindings; bindgen_parameters picks from them.
 *
 * A macro that bindgen cannot evaluate goes here as
 * "static const TYPE MAPLE_RS_CONST_NAME = NAME;", and Rust sees it as NAME.
 */

#include <linux/rcupdate.h>
#include <linux/sched.h>
#include <linux/slab.h>
