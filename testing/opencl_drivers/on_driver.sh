#!/bin/bash
# on_driver.sh VARIABLE cpu|gpu CONFORMANCE [ARGS]: runs the conformance suite on the OpenCL driver in
# the conda environment that VARIABLE names, with that kind of device's tiles. Skips without one.
set -euo pipefail
environment=${!1-}
if [[ -n $environment ]]; then
  export OCL_ICD_VENDORS=$environment/etc/OpenCL/vendors LD_LIBRARY_PATH=$environment/lib
fi
[[ $2 == cpu ]] || export OPENCL_LAYERS=$PWD/testing/opencl_drivers/libgpu_layer.so
exec "${@:3}" --skip-without="$1"
