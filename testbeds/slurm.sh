#!/usr/bin/env bash
# A one-node Slurm cluster, and a sweep on it: testbeds/slurm.sh FOLDER
# On Debian 12, as root, with sac-train and the slurm extra. It takes about a quarter of an hour, nearly all of it waiting.
set -euo pipefail
repository=$(realpath "$(dirname "$0")/..")
mkdir -p "$1" && cd "$(mktemp -d -p "$(realpath "$1")")"
command -v slurmctld >/dev/null || apt-get install -y -qq --no-install-recommends slurm-wlm munge

export SLURM_CONF=$PWD/slurm.conf
cat >slurm.conf <<C
ClusterName=testbed
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$PWD/munge.socket
StateSaveLocation=$PWD
SlurmdSpoolDir=$PWD
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
C
trap 'scancel --user=root; sleep 2; kill $(jobs -p)' EXIT
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --foreground --force --key-file=munge.key --socket="$PWD/munge.socket" \
  --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" 2>munge.log &
sleep 1
slurmctld -D 2>slurmctld.log &
slurmd -D 2>slurmd.log &
until [ "$(sinfo --noheader --format=%T)" = idle ]; do sleep 1; done

task=("env=$repository/tests/toys.py:Slider" networks=[16,16] batch_size=16 warmup_steps=100
  total_steps=1500 log.every=50 eval.episodes=1)
slurm=(hydra/launcher=slurm +hydra.launcher.additional_parameters.mail-type=NONE)
await() { until "$@" 2>/dev/null; do sleep 1; done; }

echo "== Ctrl-C saves the jobs that run, and cancels the one that is queued"
env --default-signal=INT sac-train -m "${task[@]}" "${slurm[@]}" env.kwargs.wait=0.05 seed=0,1,2 out=sweep &
await grep -q ^100, sweep/0/metrics.csv
grep -h '^#SBATCH --\(mem\|cpus\|mail\|gpus\)' sweep/.submitit/*/*submission.sh
kill -INT $!
wait $! || [ $? = 130 ]
grep '"interrupted"' sweep/0/summary.json
[ ! -e sweep/2/summary.json ]

echo "== The shell closes, and the jobs go on past their time limit"
again=(sac-train resume=sweep trust=true "${slurm[@]}" hydra.launcher.timeout_min=1 hydra.launcher.signal_delay_s=20)
"${again[@]}" &
await grep -q '"running"' sweep/0/summary.json
kill -HUP $!
wait $! || [ $? = 129 ]
squeue

echo "== It is picked up, and nothing is submitted twice"
"${again[@]}"
[ "$(ls sweep/.submitit/*/*submission.sh | wc -l)" = 2 ]
grep -i "requeued job" sweep/.submitit/*/*log.out

sac-train -m "${task[@]}" seed=0,1,2 out=unbroken >/dev/null
python3 - <<'P'
from safetensors.numpy import load_file
for job in range(3):
    ours, theirs = (load_file(f"{s}/{job}/checkpoints/last.safetensors") for s in ("sweep", "unbroken"))
    assert all(ours[name].tobytes() == theirs[name].tobytes() for name in theirs)
print("Every job has the weights of an unbroken run.")
P
