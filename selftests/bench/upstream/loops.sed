# SPDX-License-Identifier: GPL-2.0
# Prints the benchmark functions, so that they can be called at any time and for any length.
/^static .* __init (bench_.*|benchmark_maple_tree)\(/,/^}/ {
	s/ __init / /
	s/\b(count|nr_fork) = [0-9]+/\1 = passes/
	p
}
