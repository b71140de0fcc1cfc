# A site's settings: snakemake --cores 1 --configfile config/examples/site.yaml
# Any key of docs/configuration.md may be given. Paths may start beside this file.
level: burn-in
burn: 2h
operator: ops
order: order.yaml
baseline: baseline.yaml
waivers: waivers.yaml

limits:
  - {metric: gemm.bf16, model: H100 SXM, expected: 700 TFLOP/s, tolerance: 10%}
  - {metric: memory.read, fail_below: 3100 GB/s}
  - {metric: pcie.h2d, warn_below: 60%}  # of the ceiling
