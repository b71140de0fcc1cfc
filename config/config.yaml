# The defaults. Change them with --configfile site.yaml or --config KEY=VALUE, not here.

# What to run
level: standard     # quick, standard or burn-in: see `levels` below
stages:             # instead of the level's, as in [bandwidth, burn]; the query always runs
gpus:               # by nvidia-smi's index, UUID, serial or PCI address; default: all
burn:               # instead of the level's, as in 90s or 8h
memory_passes:      # instead of the level's
seed: 0             # of the first operands; a finding names the seed that replays it
timeout:            # a stage's deadline (the burn has its length added); default: from its work
wait: 10m           # how long to wait for another run on this host

# Where it goes, and for the record
results: reports/runs
run:                # default: from the time
host:               # default: the machine's own name
operator:           # default: the user's login
sign_key:           # an SSH private key that signs the seal

# Instead of measuring this machine from the start
resume:             # an earlier run, whose finished evidence is kept
evidence:           # an earlier run, to judge again
simulate:           # a name in config/machines/, a machine file, or a folder of HOST.yaml

# A fleet on Slurm; see docs/fleets.md
hosts:              # as in gpu[01-64], or a file of names
partition:          # default: Slurm's default if the node is in it, else the node's first
account:
reservation:
nodes_at_once:      # the most that are under load together; default: all
queue_wait: 30m     # a node whose job has not started by then is incomplete
time_limit:         # of each node's job; default: from its work

# What to judge against; config/examples/ has one of each
order:
baseline:
previous:
waivers:
limits: []
regression: {}      # drops allowed since `previous`, as in {memory.*: {floor: 2%, limit: 8%}}

levels:
  quick:
    stages: [query, p2p, bandwidth, sweep]
    burn: 60s
    memory_passes: 1
  standard:
    stages: [query, p2p, bandwidth, sweep, memory, compute, allreduce, burn]
    burn: 60s
    memory_passes: 1
  burn-in:
    stages: [query, p2p, bandwidth, sweep, memory, compute, allreduce, burn]
    burn: 30m
    memory_passes: 32  # the walking bit visits every position once

# The launch sweep. Entries that you add join these; set one to null to drop it.
sweep:
  vector_add:
    source: sweep.cu
    kernel: vector_add
    size: 2097152
    blocks: [32, 64, 128, 256, 512, 1024]
  matrix_add_2d:
    source: sweep.cu
    kernel: matrix_add_2d
    size: 8192x8192
    blocks: [32x32, 32x16, 16x16]
  matrix_add_columns:
    source: sweep.cu
    kernel: matrix_add_columns
    size: 8192x8192
    thread_per: column
    blocks: [32, 64, 128, 256, 512, 1024]
  matrix_add_rows:
    source: sweep.cu
    kernel: matrix_add_rows
    size: 8192x8192
    blocks: [32, 64, 128, 256, 512, 1024]
