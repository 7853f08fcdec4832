# SPDX-License-Identifier: GPL-2.0
# Makes each Rust example the body of a test that returns Result. Those that use
# maple_rs::host are left to cargo.

BEGIN {
	print "//! The examples of the manual and of the API reference."
	print "use kernel::prelude::*;"
	print "module! { type: Examples, name: \"examples_kunit\", description: \"Examples\", license: \"GPL\", }"
	print "struct Examples;"
	print "impl kernel::Module for Examples { fn init(_: &'static ThisModule) -> Result<Self> { Ok(Self) } }"
	begin_suite("maple_rs_examples")
}

function begin_suite(suite) {
	print "#[kunit_tests(" suite ")] mod " suite " { #[allow(unused_imports)] use super::*;"
}

# The kernel's own wrapper comes last. Its examples run with one import changed.
FILENAME ~ /kernel\/maple_tree\.rs$/ {
	if (FNR == 1) {
		print "}"
		begin_suite("maple_rs_wrapper")
	}
	sub(/use kernel::maple_tree::/, "use maple_rs::compat::")
	if (/kernel::maple_tree/)
		print "compile_error!(\"an example of the wrapper would run on the C tree\");"
}

{ source = FILENAME ~ /\.rs$/ }
source && !sub(/^ *\/\/[\/!] ?/, "") { next }

/^```/ && !fenced {
	fenced = 1
	rust = $0 == "```rust" || (source && $0 == "```")
	name = tolower(FILENAME) "_" FNR
	sub(/.*\//, "", name)
	gsub(/[^a-z0-9]/, "_", name)
	body = ""
	next
}

/^```/ {
	fenced = 0
	if (rust && body !~ /host::/)
		print "#[test] fn " name "() -> Result { {\n" body "} Ok(()) }"
	next
}

fenced {
	sub(/^# /, "")
	if ($0 !~ /^Ok::</)
		body = body $0 "\n"
}

END { print "}" }
