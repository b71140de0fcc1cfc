# An RTX 3090 in a Gen3 slot, beside a small x8 card that drives a desktop.
# nvidia-smi lists the small card first; CUDA would put the faster one first.
hardware:
  host:
    vendor: Example Systems
    product: Desk-side workstation
    bios: "2.4.1"
    cpu: Intel(R) Xeon(R) w5-2455X
    cpu_count: 24
    memory_bytes: 67108864000
    numa_nodes: 1
    virtualisation: none
    iommu: translating
  lacks: [kernel_log]
  host_copy: [75%, 83%]
  server:
    dimms: 4
    dimm_gib: 16
    disks: [{count: 1, terabytes: 1}]
  gpus:
    - {card: rtx-4060, address: "17:00.0", desktop: true}
    - {card: rtx-3090, address: "65:00.0", slot: {generation: 3, width: 16}}
