#!/usr/bin/env bash
# Installs Slurm, Open MPI and the network tools that the tests of jobs need. For root on
# Debian 12, with micromamba.
set -euo pipefail

# Debian 12 has Open MPI 4 only.
open_mpi_5=$(dirname "$0")/../build/openmpi-5
if [[ ! -x $open_mpi_5/bin/mpirun ]]; then
  micromamba create --yes --quiet --override-channels --channel conda-forge \
    --prefix "$(realpath --canonicalize-missing "$open_mpi_5")" 'openmpi=5' >/dev/null
fi

missing=()
for package in slurmctld slurmd slurm-client openmpi-bin iproute2 util-linux; do
  status=$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) || true
  [[ $status == installed ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

# The tests start their own daemons, so the packages must start none. A machine that has a policy
# on that keeps it: Debian's container images already forbid it.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'rm --force "$policy"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
