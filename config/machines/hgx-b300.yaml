# Eight B300 on NVSwitch. Each trains at Gen6 to a switch of its own, whose uplink is Gen5.
# Host copies follow nvbandwidth in BAEYUNSEON/XE9780_Performance_Test: 55.6 GB/s each alone, and
# 41 to 43 when the four of a socket copy to the host.
hardware:
  host:
    vendor: Example Systems
    product: HGX B300 8-GPU server
    bios: "2.4.1"
    cpu: Intel(R) Xeon(R) 6767P
    cpu_count: 256
    memory_bytes: 3246995275776
    numa_nodes: 2
    virtualisation: none
    iommu: passthrough
  host_copy: [84%, 88%]
  fabric: nvswitch
  peer_access: true
  socket_gbs: 168
  between_sockets_gbs: 80  # estimate
  server:
    dimms: 16
    dimm_gib: 96
    ram_gbs: 350  # estimate
    ecc: true
    disks: [{count: 8, link: {generation: 5}}]
    ports:
      - {beside: [0, 1, 2, 3, 4, 5, 6, 7], gbps: 800, model: MT_0000001167,
         firmware: 40.46.1006, link: {generation: 6, width: 16}}
      - {beside: [0, 4], gbps: 200, link_layer: Ethernet, model: MT_0000000834, unused: true}
  gpus:
    - {card: b300, address: "0000:1a:00.0", numa_node: 0}
    - {card: b300, address: "0000:69:00.0", numa_node: 0}
    - {card: b300, address: "0000:b5:00.0", numa_node: 0}
    - {card: b300, address: "0000:db:00.0", numa_node: 0}
    - {card: b300, address: "0001:1a:00.0", numa_node: 1}
    - {card: b300, address: "0001:69:00.0", numa_node: 1}
    - {card: b300, address: "0001:b5:00.0", numa_node: 1}
    - {card: b300, address: "0001:db:00.0", numa_node: 1}
  switches:
    - {address: "0000:18:00.0", uplink: {generation: 5, width: 16}, gpus: [0]}
    - {address: "0000:67:00.0", uplink: {generation: 5, width: 16}, gpus: [1]}
    - {address: "0000:b3:00.0", uplink: {generation: 5, width: 16}, gpus: [2]}
    - {address: "0000:d9:00.0", uplink: {generation: 5, width: 16}, gpus: [3]}
    - {address: "0001:18:00.0", uplink: {generation: 5, width: 16}, gpus: [4]}
    - {address: "0001:67:00.0", uplink: {generation: 5, width: 16}, gpus: [5]}
    - {address: "0001:b3:00.0", uplink: {generation: 5, width: 16}, gpus: [6]}
    - {address: "0001:d9:00.0", uplink: {generation: 5, width: 16}, gpus: [7]}
