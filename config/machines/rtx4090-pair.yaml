# Two GeForces: no peer access, no ECC, links that idle at Gen1, half-rate tensor cores.
hardware:
  host:
    vendor: Example Systems
    product: Dual-GPU tower
    bios: "2.4.1"
    cpu: AMD Ryzen Threadripper PRO 5975WX 32-Cores
    cpu_count: 64
    memory_bytes: 270255783936
    numa_nodes: 1
    virtualisation: none
    iommu: translating
  lacks: [kernel_log]
  host_copy: [75%, 85%]
  server:
    dimm_gib: 32
    disks: [{count: 1, terabytes: 2}]
  gpus:
    - {card: rtx-4090, address: "41:00.0"}
    - {card: rtx-4090, address: "61:00.0"}
