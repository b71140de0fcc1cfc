# Four A100 PCIe on two sockets. GPUs 0 and 1 are bridged; 2 and 3 have every NVLink down by design.
hardware:
  host:
    vendor: Example Systems
    product: 2U 4-GPU server
    bios: "2.4.1"
    cpu: AMD EPYC 7543 32-Core Processor
    cpu_count: 128
    memory_bytes: 540950507520
    numa_nodes: 2
    virtualisation: none
    iommu: passthrough
  host_copy: [75%, 84%]
  peer_access: true
  socket_gbs: 90  # estimate
  between_sockets_gbs: 40  # estimate
  server:
    dimms: 8
    dimm_gib: 32
    ram_gbs: 150  # estimate
    ecc: true
    disks: [{count: 2, terabytes: 1.92}]
    ports:
      - {beside: [0, 2], gbps: 200, model: MT_0000000223, firmware: 20.39.1002,
         link: {generation: 4, width: 16}}
  gpus:
    - {card: a100-pcie-80gb, address: "01:00.0", numa_node: 0, bridged_to: 1}
    - {card: a100-pcie-80gb, address: "41:00.0", numa_node: 0, bridged_to: 0}
    - {card: a100-pcie-80gb, address: "81:00.0", numa_node: 1}
    - {card: a100-pcie-80gb, address: "c1:00.0", numa_node: 1}
