# Eight B200 on NVSwitch. Their links count errors in other fields than Hopper's.
hardware:
  host:
    vendor: Example Systems
    product: HGX B200 8-GPU server
    bios: "2.4.1"
    cpu: Intel(R) Xeon(R) Platinum 8570
    cpu_count: 224
    memory_bytes: 2164663517184
    numa_nodes: 2
    virtualisation: none
    iommu: passthrough
  host_copy: [79%, 87%]
  fabric: nvswitch
  peer_access: true
  socket_gbs: 180  # estimate: as hgx-h100
  between_sockets_gbs: 80  # estimate
  server:
    dimms: 16
    dimm_gib: 64
    ram_gbs: 240  # estimate
    ecc: true
    disks: [{count: 8}]
    ports:
      - {beside: [0, 1, 2, 3, 4, 5, 6, 7], gbps: 400}
      - {beside: [0, 4], gbps: 200, link_layer: Ethernet, model: MT_0000000834, unused: true}
  gpus:
    - {card: b200, address: "18:00.0", numa_node: 0}
    - {card: b200, address: "29:00.0", numa_node: 0}
    - {card: b200, address: "3a:00.0", numa_node: 0}
    - {card: b200, address: "5c:00.0", numa_node: 0}
    - {card: b200, address: "9a:00.0", numa_node: 1}
    - {card: b200, address: "ab:00.0", numa_node: 1}
    - {card: b200, address: "bb:00.0", numa_node: 1}
    - {card: b200, address: "db:00.0", numa_node: 1}
  switches:
    - {address: "16:00.0", uplink: {generation: 5, width: 16}, gpus: [0]}
    - {address: "27:00.0", uplink: {generation: 5, width: 16}, gpus: [1]}
    - {address: "38:00.0", uplink: {generation: 5, width: 16}, gpus: [2]}
    - {address: "5a:00.0", uplink: {generation: 5, width: 16}, gpus: [3]}
    - {address: "98:00.0", uplink: {generation: 5, width: 16}, gpus: [4]}
    - {address: "a9:00.0", uplink: {generation: 5, width: 16}, gpus: [5]}
    - {address: "b9:00.0", uplink: {generation: 5, width: 16}, gpus: [6]}
    - {address: "d9:00.0", uplink: {generation: 5, width: 16}, gpus: [7]}
