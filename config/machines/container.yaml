# Two of a host's eight GPUs. The cpuset has no core near the second, and the driver lists
# processes by their ids outside the container.
hardware:
  host:
    vendor: Example Systems
    product: HGX A100 8-GPU server
    bios: "2.4.1"
    cpu: AMD EPYC 7742 64-Core Processor
    cpu_count: 256
    memory_bytes: 1081950371840
    numa_nodes: 2
    virtualisation: none
    container: true
    iommu: passthrough
  lacks: [kernel_log]
  host_copy: [78%, 84%]
  fabric: nvswitch
  peer_access: true
  allowed_nodes: [0]
  server:
    dimms: 8
    dimm_gib: 64
    ram_gbs: 150  # estimate
    ecc: true
    disks: [{count: 4}]
  gpus:
    - {card: a100-sxm-80gb, address: "4e:00.0", numa_node: 0}
    - {card: a100-sxm-80gb, address: "87:00.0", numa_node: 1}
  hidden: ["07:00.0", "0f:00.0", "47:00.0", "90:00.0", "b7:00.0", "bd:00.0"]
  switches:
    - {address: "4c:00.0", uplink: {generation: 4, width: 16}, gpus: [0]}
    - {address: "85:00.0", uplink: {generation: 4, width: 16}, gpus: [1]}
