# The defaults. Change them with --configfile site.yaml or --config KEY=VALUE, not here.

# docs/configuration.md has every key.

level: standard     # quick, standard or burn-in: see `levels` below
wait: 10m           # for another run on this host
results: reports/runs

levels:
  quick:
    stages: [query, p2p, bandwidth, sweep]
    burn: 60s
    memory_passes: 1
    site_stages: false
  standard:
    stages: [query, p2p, bandwidth, sweep, memory, compute, allreduce, server, network, burn, internode]
    burn: 60s
    memory_passes: 1
  burn-in:
    stages: [query, p2p, bandwidth, sweep, memory, compute, allreduce, server, network, burn, internode]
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
