#!/bin/bash
# Drains a node that has a missing or faulty device. It takes readings only, so it is safe beside
# running jobs. Any other trouble goes to syslog, under the tag assay. In slurm.conf:
#
#   HealthCheckProgram=/etc/slurm/slurm-health-check.sh
#   HealthCheckInterval=300
#
# Slurm runs it as root with no PATH, and kills it after 60 s.

assay=${ASSAY:-/opt/assay/bin/assay}
# Your copy of share/assay/policies/health-check.json. Its expect.devices is the expected device
# count, 8 in the sample: a node with fewer is drained.
policy=${ASSAY_POLICY:-/etc/assay/health-check.json}
export ASSAY_LIBTORCH=${ASSAY_LIBTORCH-/opt/libtorch} # Empty: the torch of python3.
read -ra options <<<"${ASSAY_OPTIONS:---backend cuda}"
evidence=${ASSAY_EVIDENCE:-/var/log/assay-drain.json} # The report behind the last drain.
scratch=${ASSAY_SCRATCH:-/run}                        # In memory, so a full disk stops nothing.
deadline=${ASSAY_DEADLINE:-35}                        # Seconds; the other steps take 20 at most.
export PATH=${SLURM_BIN:-/usr/local/bin}:/usr/bin:/bin:/usr/sbin:/sbin

node=${SLURMD_NODENAME:-${HOSTNAME%%.*}}
[[ -n $ASSAY_LIBTORCH ]] || unset ASSAY_LIBTORCH
within() { timeout --signal=KILL "$@"; }
log() { within 2 logger -t assay -- "$*"; }

if ! work=$(mktemp -d "$scratch/assay.XXXXXX"); then
  log "not checked: cannot write in $scratch"
  exit 0
fi
trap 'rm -rf "$work"' EXIT

# The output goes to files, as a process stuck in the driver would hold a pipe open. assay's own
# deadlines are longer than this one, so slowness is never taken for a fault.
TMPDIR=$work timeout --kill-after=3 "$deadline" "$assay" run --passive "${options[@]}" \
  --launcher none --policy "$policy" --format drain --out "$work/report" \
  </dev/null >"$work/fault" 2>"$work/errors"
status=$?
read -r fault <"$work/fault"

# Only a run that reached a verdict, fail or incomplete, can name a faulty device.
if [[ -z $fault || $status != [13] ]]; then
  why=$(tail -c 600 "$work/errors")
  why=${why#assay: }
  # With a verdict, assay says itself whether the node was checked.
  [[ $why == "not checked: "* || $why == "no device is at fault: "* ]] ||
    why="not checked: ${why:-assay gave no verdict within $deadline s}"
  ((status == 0)) || log "exit $status, not draining; $why"
  exit 0
fi

log "$fault"
# An earlier reason may be an operator's, so it stays.
if state=$(within 4 scontrol show node "$node") && ! grep -q '^ *Reason=' <<<"$state"; then
  within 4 scontrol update nodename="$node" state=drain reason="assay: ${fault#assay: }"
  within 2 cp "$work/report/report.json" "$evidence"
fi
exit 0
