# Eight H100 in a guest. Each has Gen5 x16 to a switch that the guest does not see, and reaches only
# 25 GB/s from the host through that switch's eight lanes.
hardware:
  host:
    vendor: QEMU
    product: Standard PC (Q35 + ICH9, 2009)
    cpu: AMD EPYC 9654 96-Core Processor
    cpu_count: 192
    memory_bytes: 2147483648000
    numa_nodes: 2
    virtualisation: QEMU
    iommu: "off"
  host_copy: [77%, 81%]
  fabric: nvswitch
  peer_access: true
  socket_gbs: 80  # estimate
  between_sockets_gbs: 40  # estimate
  server:
    ram_gbs: 300  # estimate
  gpus:
    - {card: h100-sxm, address: "53:00.0", numa_node: 0}
    - {card: h100-sxm, address: "64:00.0", numa_node: 0}
    - {card: h100-sxm, address: "75:00.0", numa_node: 0}
    - {card: h100-sxm, address: "86:00.0", numa_node: 0}
    - {card: h100-sxm, address: "97:00.0", numa_node: 1}
    - {card: h100-sxm, address: "a8:00.0", numa_node: 1}
    - {card: h100-sxm, address: "b9:00.0", numa_node: 1}
    - {card: h100-sxm, address: "ca:00.0", numa_node: 1}
  switches:
    - {address: "51:00.0", uplink: {generation: 5, width: 8}, gpus: [0]}
    - {address: "62:00.0", uplink: {generation: 5, width: 8}, gpus: [1]}
    - {address: "73:00.0", uplink: {generation: 5, width: 8}, gpus: [2]}
    - {address: "84:00.0", uplink: {generation: 5, width: 8}, gpus: [3]}
    - {address: "95:00.0", uplink: {generation: 5, width: 8}, gpus: [4]}
    - {address: "a6:00.0", uplink: {generation: 5, width: 8}, gpus: [5]}
    - {address: "b7:00.0", uplink: {generation: 5, width: 8}, gpus: [6]}
    - {address: "c8:00.0", uplink: {generation: 5, width: 8}, gpus: [7]}
