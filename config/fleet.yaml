# How a fleet's figures are held against each other. Each is compared with the median of its like
# in the other hosts, by the `siblings` margins of checks.yaml. A * stands for any text.

# A figure is not compared with fewer figures of other hosts than this.
least_others: 2

# Margins for figures that have no siblings.
margins:
  allreduce.busbw: {warn: 15%, fail: 35%}
  # Never a failure: one ring may cross switches that are oversubscribed by design, and another not.
  internode.allreduce: {warn: 20%}

# Chips differ one by one, so chance does not make all of a host's cards slow. Where every one of
# several is past the warning margin, this is the failing margin.
together:
  memory.*: 6%
  fma.*: 12%
  gemm.*: 12%
