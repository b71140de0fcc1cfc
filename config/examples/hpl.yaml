# HPL as a stage: gpuaccept run --configfile hpl.yaml. Put run-hpl.sh, which starts your build with
# your HPL.dat, beside this file. The limit is a placeholder: write your contract's.
site_stages:
  hpl:
    title: HPL
    question: Does the server reach the Linpack figure of the contract?
    command: [./run-hpl.sh]
    timeout: 30m
    takes: 10m
    expect: \.\.\. PASSED
    forbid: \.\.\. FAILED
    metrics:
      # The seventh column of a result line. NVIDIA's build adds a figure for each GPU after it.
      hpl.rmax: {title: Rmax, pattern: '^W[RC]\S*(?: +\S+){5} +(\S+)', unit: GFLOP/s, take: highest}
limits:
  - {metric: hpl.rmax, fail_below: 30000 GFLOP/s}
