# A card whose name and compute capability no table knows.
hardware:
  host:
    vendor: Example Systems
    product: 1U server
    bios: "2.4.1"
    cpu: AMD EPYC 9354 32-Core Processor
    cpu_count: 64
    memory_bytes: 405338365952
    numa_nodes: 1
    virtualisation: none
    iommu: passthrough
  host_copy: [76%, 87%]
  server:
    dimms: 12
    dimm_gib: 32
    ram_gbs: 300  # estimate
    ecc: true
    disks: [{count: 2, terabytes: 0.96}]
  gpus:
    - {card: unlisted, address: "21:00.0"}
