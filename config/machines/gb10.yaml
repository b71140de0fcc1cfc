# An integrated GPU: its PCIe link is a placeholder, and its memory is the host's.
hardware:
  host:
    vendor: Example Systems
    product: GB10 desktop
    bios: "2.4.1"
    cpu: aarch64
    cpu_count: 20
    memory_bytes: 128524136448
    numa_nodes: 1
    virtualisation: none
    iommu: translating
  lacks: [kernel_log]
  server:
    threads_per_core: 1
    disks: [{count: 1, terabytes: 4}]
  gpus:
    - {card: gb10, address: "000f:01:00.0", desktop: true}
