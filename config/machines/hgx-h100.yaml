# Eight H100 SXM on NVSwitch, on two NUMA nodes. Under load they run into their power cap.
hardware:
  host:
    vendor: Example Systems
    product: HGX H100 8-GPU server
    bios: "2.4.1"
    cpu: Intel(R) Xeon(R) Platinum 8480C
    cpu_count: 224
    memory_bytes: 2164663517184
    numa_nodes: 2
    virtualisation: none
    iommu: passthrough
  host_copy: [79%, 87%]
  fabric: nvswitch
  peer_access: true
  socket_gbs: 180  # nvbandwidth on eight H800: 55 GB/s each alone, and 45 when all copy to the host
  between_sockets_gbs: 80  # estimate
  server:
    dimms: 16
    dimm_gib: 64
    ram_gbs: 210  # estimate
    ecc: true
    disks: [{count: 8}]
    ports:
      - {beside: [0, 1, 2, 3, 4, 5, 6, 7], gbps: 400}
      - {beside: [0, 4], gbps: 200, link_layer: Ethernet, model: MT_0000000834, unused: true}
  gpus:
    - {card: h100-sxm, address: "1b:00.0", numa_node: 0}
    - {card: h100-sxm, address: "43:00.0", numa_node: 0}
    - {card: h100-sxm, address: "52:00.0", numa_node: 0}
    - {card: h100-sxm, address: "61:00.0", numa_node: 0}
    - {card: h100-sxm, address: "9d:00.0", numa_node: 1}
    - {card: h100-sxm, address: "c3:00.0", numa_node: 1}
    - {card: h100-sxm, address: "d1:00.0", numa_node: 1}
    - {card: h100-sxm, address: "df:00.0", numa_node: 1}
  switches:
    - {address: "19:00.0", uplink: {generation: 5, width: 16}, gpus: [0]}
    - {address: "41:00.0", uplink: {generation: 5, width: 16}, gpus: [1]}
    - {address: "50:00.0", uplink: {generation: 5, width: 16}, gpus: [2]}
    - {address: "5f:00.0", uplink: {generation: 5, width: 16}, gpus: [3]}
    - {address: "9b:00.0", uplink: {generation: 5, width: 16}, gpus: [4]}
    - {address: "c1:00.0", uplink: {generation: 5, width: 16}, gpus: [5]}
    - {address: "cf:00.0", uplink: {generation: 5, width: 16}, gpus: [6]}
    - {address: "dd:00.0", uplink: {generation: 5, width: 16}, gpus: [7]}
