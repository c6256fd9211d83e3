"""Kiln's rules for hosts. docs/embedding.md shows their use."""

load("//tools:kernels.bzl", _kiln_kernel_test = "kiln_kernel_test", _kiln_kernels = "kiln_kernels")

kiln_kernels = _kiln_kernels
kiln_kernel_test = _kiln_kernel_test
