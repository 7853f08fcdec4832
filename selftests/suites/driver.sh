# SPDX-License-Identifier: GPL-2.0
# What drivers use: the GPU and IOVA samples, values that sleep, and the kernel's wrapper.
#: load maple_rs
#: flavor stock
#: kunit maple_rs_samples=3 maple_rs_drops=4 maple_rs_compat=1
#: modules driver gpu iova

modprobe driver_kunit

echo 1..2
modprobe sample_gpu
dmesg | grep -q 'page 130 shows page 8 of buffer 2'
dmesg | grep -q 'page 150 shows page 50 of buffer 1'
dmesg | grep -q 'without buffer 2, 924 pages are free'
echo ok 1 the GPU sample splits a mapping and frees a buffer

modprobe sample_iova
dmesg | grep -q '100 interrupts: 800 received, 0 starved, 0 unsent, 0 faults'
echo ok 2 the IOVA sample serves an interrupt beside a task
