#!/bin/sh -e
# Runs the GPU tests, then the launch benchmark. Start it in the root of a checkout.
here=$(dirname "$0")
"$here/bin/kiln_gpu_tests"
"$here/bin/launch"
