# One Grace Hopper superchip: host copies take NVLink-C2C, its PCIe link is x1, and its NVLinks are down.
hardware:
  host:
    vendor: Example Systems
    product: GH200 1U server
    bios: "2.4.1"
    cpu: aarch64
    cpu_count: 72
    memory_bytes: 513248591872
    numa_nodes: 1
    virtualisation: none
    iommu: translating
  server:
    threads_per_core: 1
    ram_gbs: 340  # estimate
    disks: [{count: 2, terabytes: 1.92}]
    ports:
      - {beside: [0], gbps: 400}
  gpus:
    - {card: gh200-96gb, address: "0009:01:00.0", numa_node: 0}
