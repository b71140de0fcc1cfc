# Eight PCIe cards with peer access, on two sockets. Each two share a switch's uplink, so they get
# half of it when both copy. Rates follow local-inference-lab/rtx6kpro
# (hardware/asus-esc8000a-e13p-broadcom-switches.md): 54 GB/s under a switch, and 83 in all when the
# four of one socket copy to those of the other.
hardware:
  host:
    vendor: Example Systems
    product: 4U 8-GPU server
    bios: "2.4.1"
    cpu: AMD EPYC 9575F 64-Core Processor
    cpu_count: 256
    memory_bytes: 1623497637888
    numa_nodes: 2
    virtualisation: none
    iommu: passthrough
  host_copy: [82%, 87%]
  peer_access: true
  socket_gbs: 170  # estimate; the uplinks give out first
  between_sockets_gbs: 83
  server:
    dimms: 12
    dimm_gib: 64
    ram_gbs: 400  # estimate
    ecc: true
    disks: [{count: 2, terabytes: 0.96}, {count: 4, terabytes: 7.68}]
    ports:
      - {beside: [0, 2, 4, 6], gbps: 400, link_layer: Ethernet}
  gpus:
    - {card: rtx-pro-6000-server, address: "03:00.0", numa_node: 0}
    - {card: rtx-pro-6000-server, address: "04:00.0", numa_node: 0}
    - {card: rtx-pro-6000-server, address: "73:00.0", numa_node: 0}
    - {card: rtx-pro-6000-server, address: "74:00.0", numa_node: 0}
    - {card: rtx-pro-6000-server, address: "83:00.0", numa_node: 1}
    - {card: rtx-pro-6000-server, address: "84:00.0", numa_node: 1}
    - {card: rtx-pro-6000-server, address: "f3:00.0", numa_node: 1}
    - {card: rtx-pro-6000-server, address: "f4:00.0", numa_node: 1}
  switches:
    - {address: "01:00.0", uplink: {generation: 5, width: 16}, gpus: [0, 1]}
    - {address: "71:00.0", uplink: {generation: 5, width: 16}, gpus: [2, 3]}
    - {address: "81:00.0", uplink: {generation: 5, width: 16}, gpus: [4, 5]}
    - {address: "f1:00.0", uplink: {generation: 5, width: 16}, gpus: [6, 7]}
