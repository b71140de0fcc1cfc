# NVIDIA's nccl-tests as a stage, on eight GPUs. The limit is a placeholder: write your contract's.
site_stages:
  nccl-tests:
    title: nccl-tests
    question: Does all-reduce reach the bus bandwidth of the contract?
    command: [all_reduce_perf, -b, 8G, -e, 8G, -g, 8]  # one size, so that the average is its figure
    timeout: 5m
    takes: 30s
    expect: 'Out of bounds values *: 0 OK'
    forbid: 'Out of bounds values *: \d+ FAILED'
    metrics:
      nccl.busbw: {title: All-reduce bus bandwidth, pattern: 'Avg bus bandwidth *: *(\S+)', unit: GB/s}
limits:
  - {metric: nccl.busbw, fail_below: 400 GB/s}
