#!/bin/bash
# Keeps a job off a node that has a missing or faulty device, and drains the node. Any other
# trouble goes to syslog, under the tag assay, and the job starts. In slurm.conf:
#
#   Prolog=/etc/slurm/slurm-prolog.sh
#   PrologFlags=Alloc
#   BatchStartTimeout=70
#   SchedulerParameters=nohold_on_prolog_fail   # or the requeued job is held
#
# PrologEpilogTimeout, if set, must exceed 60. Slurm runs this as root with no PATH, and drains the
# node on any exit code but 0: do not add `set -e` or `set -u`.

devices=${ASSAY_NODE_DEVICES:-8} # The node's GPUs, as in the policy.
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

# Computing needs the node to itself. A job that holds every GPU leaves none to a job that starts
# meanwhile, and squeue shows those that are suspended or still ending. If in doubt, only read.
checks=(--passive)
IFS=, read -ra granted <<<"$SLURM_JOB_GPUS"
if ((${#granted[@]} == devices)) &&
  jobs=$(within 4 squeue --all --noheader --nodelist="$node" --format=%A \
    --states=CONFIGURING,RUNNING,SUSPENDED,STOPPED,COMPLETING) &&
  [[ -n $jobs && $jobs == "$SLURM_JOB_ID" ]]; then
  checks=(--level smoke --filter 'basics.*' --filter 'health.*'
    --filter accelerator.available --filter operators.mm)
fi

# Slurm narrows these to the job's share, and the node's other devices would look missing.
unset CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK
unset CUDA_MPS_ACTIVE_THREAD_PERCENTAGE

# The output goes to files, as a process stuck in the driver would hold a pipe open. assay's own
# deadlines are longer than this one, so slowness is never taken for a fault.
TMPDIR=$work timeout --kill-after=3 "$deadline" "$assay" run "${checks[@]}" "${options[@]}" \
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
# Slurm requeues the job. It gives its own reason only to a node that is not yet drained.
exit 1
