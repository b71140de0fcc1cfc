# What a check that did not pass is put down to. A finding joins one cause's checks with those of the
# causes that it `explains` on the same GPU, so root causes come first here and symptoms after them.
#
#   points_to  card, host, software, order or record
#   returns    whether it supports a return: yes, if_it_persists or no (the default)
#   status     of a stage or card that it stops: fail or error (the default)
#   on_all     the cause that it becomes when every one of several GPUs shows it
#   explains_in_host  as `explains`, whichever part of the host shows the symptom

# The record

altered:
  title: The evidence was altered
  points_to: record
  remedy: Use an untouched copy of the run (`gpuaccept verify` names the changed files), or measure again.
extract:
  title: One card's extract cannot be judged alone
  points_to: record
  remedy: Read the extract's own report, or judge the whole run.
unreadable:
  title: Evidence is damaged
  points_to: record
  remedy: Restore the run from another copy, or measure again.
  explains: [no_evidence]

# Hosts of a fleet that were not tested

not_scheduled:
  title: The node's job did not start
  points_to: host
  remedy: >-
    Make the node available, and `resume` the fleet's run. Under Slurm, `scontrol show node` says why it
    is not; without a scheduler, check that the command was started on it.
job_failed:
  title: The node's job did not run to its end
  points_to: host
  remedy: >-
    Read the node's folder under logs/ in the fleet's run. If the node went down under load, read its
    BMC's event log and check its power. Then `resume` the fleet's run.
  explains: [interrupted, no_evidence, nothing_tested, order_unverified]
host_absent:
  title: An expected host has no run
  points_to: record
  remedy: Test it and merge again. If it ran under another name, rename its run with `gpuaccept judge RUN --host NAME`.
less_tested:
  title: The host was tested less than the fleet
  points_to: record
  remedy: Run the retest, and merge it in. To accept a lower level for all, merge with `--level`.
not_retested:
  title: An earlier failure was not tested again
  points_to: record
  remedy: Run the retest, and merge it in.
cards_gone:
  title: The host has fewer cards than it had
  points_to: record
  remedy: Test it again with every card in and visible. If one was taken out for good, record that in `repairs`.
not_together:
  title: The cards were not all tested together
  points_to: record
  remedy: Measure what is missing with `resume`, or test again.
not_between_hosts:
  title: A port has not been tested between hosts
  points_to: record
  remedy: Run the retest, which takes other hosts too, and merge it in.
replacement_unseen:
  title: A part that is recorded as a replacement has not been seen
  points_to: record
  remedy: Test the host with the new part in it, and merge that run in. If that is done, check the serial in `repairs`, or give a baseboard's new serials as `replaced_by`.
counted_twice:
  title: One card is in two hosts' runs
  points_to: record
  remedy: Either one machine was tested under two names, or the card was moved between the runs. Test both hosts again.
  explains_in_host: [part_twice]
part_twice:
  title: One drive or port is in two hosts' runs
  points_to: record
  remedy: If it was moved between the runs, test both hosts again. If two parts have one serial or GUID, ask the supplier to account for both.
cloned_serial:
  title: Two cards have the same serial number
  points_to: card
  returns: "yes"
  remedy: Compare the labels on the cards, and ask the supplier to account for both.
rejected_and_gone:
  title: What an earlier run rejected is no longer in the fleet
  points_to: record
  remedy: Make sure that it has gone back, and record in `repairs` what replaced it. Until then it stays on the return list.
host_replaced:
  title: A host's runs are of different cards
  points_to: record
  remedy: If its baseboard or cards were replaced, record that in `repairs`. If two machines share the name, rename one's run with `gpuaccept judge RUN --host NAME`.
delivery_unseen:
  title: Part of the delivery was not seen
  points_to: order
  remedy: Test the hosts that are missing, so that their cards are counted.

# Cards that are gone
#
# A `remedy` is one text, or a list of steps in order. A step is a text, a list of steps, or:
#
#   do          its text
#   when        situations that must all be known to hold: docs/checks.md lists them
#   unless      situations of which none may be known to hold
#   unless_ran  stages that make it needless if the run had them all

power_lead:
  title: A power lead is missing
  points_to: host
  status: fail
  remedy:
    - unless: out_of_reach
      do: Power off, and seat every power lead at the card and at the supply.
    - when: module
      unless: guest
      do: Power off, and check the supplies and their leads to the baseboard.
    - &by_others
      - when: module
        unless: guest
        do: If it persists, have the supplier service the module, and quote its serial and module id.
      - when: integrated
        unless: guest
        do: If it persists, have the supplier service the machine.
      - &by_the_host
        when: guest
        do: A virtual machine cannot reach the hardware. If it persists, give this report to whoever runs its host.
  explains: [gpu_lost, no_evidence, nothing_tested, order_unverified, cuda_error, environment_failed, environment_no_gpu, xid, not_measured, peer_lost]
gpu_lost:
  title: The GPU fell off the bus
  points_to: card
  status: fail
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Power-cycle the machine, and check its power and cooling.
    - when: guest
      do: Stop and start the virtual machine, and test again.
    - unless: out_of_reach
      do: Check the card's power leads and riser. Return it if this happens again.
    - *by_others
  explains: [no_evidence, nothing_tested, order_unverified, cuda_error, environment_failed, environment_no_gpu, nccl_error, crashed, timeout, xid, earlier_xid, pcie_replays, nvlink_errors, c2c_errors, switch_fault, fabric_degraded, firmware_fault, fatal_xid, needs_reset, silent_reading, ring_corrupt, not_measured, peer_lost]
missing_gpu:
  title: A GPU is on the PCI bus, but unknown to the driver
  points_to: card
  status: fail
  returns: if_it_persists
  remedy:
    - Look for RmInitAdapter or BAR errors in the kernel log.
    - unless: guest
      do: For BAR errors, enable Above 4G Decoding in the BIOS. Power-cycle the machine.
    - unless: out_of_reach
      do: Reseat the card, then swap slots. Return it if the fault follows it.
    - *by_others
  explains: [no_gpu, no_evidence, nothing_tested, order_count, order_unverified, serial_not_found]
gpu_not_found:
  title: A GPU that the job or the scheduler counts on is not there
  points_to: host
  remedy: Compare `nvidia-smi -L` and `lspci` with gres.conf, `--gpus` and `--numbering`. Power-cycle a machine that has lost a card.
  explains: [nothing_tested]
board_short:
  title: The board shows fewer GPUs than it is built with
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Power-cycle the machine, and compare `lspci` with the BMC's inventory. Have the supplier service a GPU that stays away.
    - If this is what was bought, state the count in the order.

# Software that stops every test

no_gpu:
  title: No GPU was found
  points_to: host
  remedy: Run this on the GPU machine (in a container, pass `--gpus all`). The settings `simulate` and `evidence` need no GPU.
  explains: &untested [no_evidence, nothing_tested, order_unverified]
no_driver:
  title: The NVIDIA driver is not loaded
  points_to: software
  remedy: Install NVIDIA's driver and reboot; `nvidia-smi` must list the GPUs. With Secure Boot, its module must be signed.
  explains: *untested
driver_mismatch:
  title: The driver and its libraries differ in version
  points_to: software
  remedy: This is software, not the card. Reboot if the driver was just upgraded; otherwise install all driver packages at one version.
  explains: *untested
unsupported_driver:
  title: The driver is too old for this CUDA
  points_to: software
  remedy: >-
    This is software, not the card. Upgrade the driver to 580 or later, or on 525 or later install
    gpuaccept with the extra `cuda12` in place of `cuda13`.
  explains: *untested
fabric_down:
  title: The NVLink fabric is not up
  points_to: software
  remedy: >-
    This is software, not the card. Install Fabric Manager at exactly the driver's version and start it
    (`systemctl start nvidia-fabricmanager`). HGX B200 also needs the modules mlx5_ib and ib_umad, and
    the NVLink subnet manager.
  explains: [no_evidence, nothing_tested, order_unverified, no_peer_access]
no_cupy:
  title: CuPy or a CUDA library is missing
  points_to: software
  remedy: Install gpuaccept with the extra `cuda13` (driver 580 or later) or `cuda12` (older drivers, and cards before Turing).
  explains: *untested
two_cupys:
  title: Two CuPys are installed
  points_to: software
  remedy: They overwrite each other's files. Uninstall both, then install one of the extras `cuda13` and `cuda12`.
  explains: *untested
unsupported_card:
  title: This CUDA cannot drive the card
  points_to: software
  remedy: Install gpuaccept with the extra `cuda12`, which drives cards from Maxwell on, or leave the card out with `gpus` or the order's `leave_out`.
  explains: *untested
mig:
  title: MIG is on
  points_to: software
  remedy: Turn it off for the test (`nvidia-smi -i GPU -mig 0`, as root), or leave the card out with `gpus`.
  explains: *untested

# Bad silicon

fake_model:
  title: The card's properties contradict its name
  points_to: card
  returns: "yes"
  remedy: It is not the model that it claims to be. Return it with this report.
  explains: [order_model, order_mismatch, order_count]
remap_failed:
  title: Memory repair has failed
  points_to: card
  returns: "yes"
  remedy: A failed row remap, or memory beyond repair, meets NVIDIA's return criterion. Send the supplier this report and the output of nvidia-bug-report.sh.
  explains: [ecc_error, ecc_corrected, remap_pending, worn_memory, needs_reset, earlier_xid]
ecc_error:
  title: Uncorrectable memory error during the run
  points_to: card
  status: fail
  returns: "yes"
  remedy: Take the card out of service. Send the supplier this report and the output of nvidia-bug-report.sh.
  explains: [remap_pending, ecc_corrected, worn_memory, needs_reset, memory_errors, ring_corrupt, cuda_error, environment_failed, environment_no_gpu, nccl_error, no_evidence, xid, not_measured]
aliased_memory:
  title: The card has less memory than it claims
  points_to: card
  returns: "yes"
  remedy: Different addresses reach the same cells, which means a faked size or a broken address line. Return the card.
  explains: [memory_errors, wrong_results, training_differs, framework_wrong, unrepeatable, results_changed, cards_disagree, host_copy_corrupt, staged_corrupt, ring_corrupt, allreduce_corrupt, not_measured]
memory_errors:
  title: Memory loses data
  points_to: card
  returns: "yes"
  remedy:
    - unless: stock_clocks
      do: If the card is overclocked, test again at stock clocks. Otherwise return it.
    - when: stock_clocks
      do: Take the card out of service and return it.
  explains: [wrong_results, training_differs, framework_wrong, unrepeatable, results_changed, cards_disagree, host_copy_corrupt, staged_corrupt, ring_corrupt, allreduce_corrupt, not_measured]
bad_sm:
  title: An SM computes wrongly
  points_to: card
  returns: "yes"
  remedy: Take the card out of service and return it. Do not trust results that it has produced.
  explains: [wrong_results, training_differs, framework_wrong, unrepeatable, results_changed, cards_disagree, ring_corrupt, allreduce_corrupt, slow_sm, not_measured]
wrong_results:
  title: "Silent corruption: the GPU computes wrong results"
  points_to: card
  returns: "yes"
  remedy: Take the card out of service and return it. Do not trust results that it has produced.
  explains: [training_differs, framework_wrong, unrepeatable, results_changed, cards_disagree, ring_corrupt, allreduce_corrupt, not_measured]
training_differs:
  title: "Silent corruption: training does not repeat its own results"
  points_to: card
  returns: if_it_persists
  on_all: unrepeatable
  remedy:
    - Keep users' jobs off the card, and test again with the same seed.
    - unless: burn_in
      do: Run `level=burn-in` too, which needs none of the users' software.
    - Return the card if either shows it again while others of its model pass.
  explains: [framework_wrong, unrepeatable, results_changed, cards_disagree, allreduce_corrupt, not_measured]
framework_wrong:
  title: A user's framework computes wrong answers
  points_to: software
  remedy: >-
    Keep users' jobs out of this environment. If the card passes gpuaccept's own `compute` stage, reinstall
    the framework or go back to the driver that it worked with. If only one card shows it, suspect that card.
  explains: [results_changed, cards_disagree, not_measured]
cards_disagree:
  title: Cards of one model give different results
  points_to: card
  returns: if_it_persists
  remedy: >-
    Each passed its own checks, yet they differ on the same data. Test again; with only two, test each
    beside a third card of the model. Return one that differs from all the rest. If several differ
    alike, compare their hosts' software.
  explains: [unrepeatable, results_changed, not_measured]
host_copy_corrupt:
  title: Copies between host and GPU lose data
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Test the host's RAM.
    - unless: out_of_reach
      do: Reseat the card and check the riser. Return the card if the fault follows it to another slot.
    - when: guest
      do: Do not trust results from this GPU, and test again.
    - *by_others
  explains: [staged_corrupt, ring_corrupt, allreduce_corrupt, not_measured]
p2p_corrupt:
  title: Peer access loses data
  points_to: host
  returns: if_it_persists
  remedy:
    - &peer_settings
      - unless: [nvlink, guest, iommu_direct]
        do: For copies over PCIe, boot with iommu=pt or the IOMMU off.
      - unless: [nvlink, guest, acs_off]
        do: For copies through a PCIe switch, disable ACS in the BIOS.
    - unless: nccl_p2p_off
      do: Until this test passes, set NCCL_P2P_DISABLE=1.
    - unless: guest
      do: Raise it with the supplier if it persists.
    - *by_the_host
  explains: [ring_corrupt, allreduce_corrupt, nccl_error, acs, not_measured]
staged_corrupt:
  title: Copies between GPUs lose data, even without peer access
  points_to: host
  returns: if_it_persists
  remedy:
    - unless_ran: [bandwidth, memory]
      do: Run the stages bandwidth and memory on both GPUs, to find the card or link at fault.
    - unless: guest
      do: Test the host's RAM. Raise it with the supplier if it persists.
    - *by_the_host
  explains: [ring_corrupt, allreduce_corrupt, not_measured]
ring_corrupt:
  title: Copies between GPUs lose data under load
  points_to: host
  returns: if_it_persists
  remedy:
    - unless_ran: [p2p, memory]
      do: Run the stages p2p and memory too.
    - A path that passes the stage p2p fails only when hot or loaded.
    - unless: out_of_reach
      do: Reseat the cards and any bridges, and raise it with the supplier if it persists.
    - *by_others
  explains: [allreduce_corrupt, not_measured]
allreduce_corrupt:
  title: A collective gives wrong data
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: nccl_p2p_off
      do: >-
        Test again with NCCL_P2P_DISABLE=1: if that passes, peer access is at fault.
    - *peer_settings
    - unless: guest
      do: Raise it with the supplier if it persists.
    - *by_the_host
  explains: [not_measured]
firmware_fault:
  title: The GPU's firmware halted or timed out
  points_to: card
  returns: if_it_persists
  remedy: Reboot and test again. For Xid 119 and 120, try another driver before blaming the card.
  explains: [timeout, crashed, cuda_error, environment_failed, environment_no_gpu, nccl_error, no_evidence, needs_reset, xid]
fatal_xid:
  title: The GPU had a fatal error
  points_to: card
  returns: if_it_persists
  remedy:
    - Keep the output of nvidia-bug-report.sh. Then reset the GPU or reboot, and test again.
    - unless: out_of_reach
      do: Reseat the card, and return it if the error follows it to another slot.
    - *by_others
  explains: [timeout, crashed, cuda_error, environment_failed, environment_no_gpu, nccl_error, no_evidence, needs_reset, xid]
inforom:
  title: The card's InfoROM is corrupt
  points_to: card
  returns: "yes"
  remedy: Its serial number and error history cannot be trusted. Have the supplier flash or replace it.
  explains: [silent_reading]

# Power and cooling

died:
  title: The machine died under load
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Read the BMC's event log, and check the supply's rating.
    - unless: out_of_reach
      do: Spread the power leads over its rails.
    - Run the burn again.
    - *by_the_host
  explains: [no_evidence]
power_brake:
  title: The host is applying the power brake
  points_to: host
  returns: if_it_persists
  remedy:
    - The cause is outside the GPU.
    - unless: guest
      do: Check the supplies, the power leads and the BMC's power policy.
    - unless: out_of_reach
      do: Check that the server supports this card.
    - *by_the_host
  explains: &slowed [hw_slowdown, slow_compute, slow_memory, slow_sm, p2p_slow, slow_allreduce, odd_power, running_hot, locked_clocks]
too_hot:
  title: The GPU neared its shutdown temperature, and the burn was stopped
  points_to: card
  status: fail
  returns: if_it_persists
  on_all: cooling
  remedy:
    - Do not load it again before its cooling has been checked.
    - unless: out_of_reach
      do: Check its heatsink, its fan if it has one, and the airflow. Return it if they are in order.
    - when: module
      unless: guest
      do: Check the chassis's airflow or coolant.
    - *by_others
  explains: [hot_memory, overheating, hw_slowdown, slow_compute, slow_memory, slow_sm, p2p_slow, slow_allreduce, odd_power, running_hot, locked_clocks]
hot_memory:
  title: The GPU's memory overheats
  points_to: card
  returns: if_it_persists
  on_all: cooling
  remedy:
    - unless: out_of_reach
      do: Check the airflow at its slot.
    - when: module
      unless: guest
      do: Check the chassis's airflow or coolant.
    - If the GPU itself stays cool, the memory's thermal pads or cold plate are at fault.
    - unless: out_of_reach
      do: In that case, return the card.
    - *by_others
  explains: [overheating, hw_slowdown, slow_compute, slow_memory, slow_sm, p2p_slow, slow_allreduce, odd_power, running_hot, locked_clocks]
overheating:
  title: The GPU overheats
  points_to: card
  returns: if_it_persists
  on_all: cooling
  remedy:
    - unless: out_of_reach
      do: >-
        Check its heatsink, its fan if it has one, and the airflow at its slot. Return it if it also
        overheats in another position.
    - when: module
      unless: guest
      do: Check the chassis's airflow or coolant.
    - when: integrated
      unless: guest
      do: Keep the machine's vents clear.
    - *by_others
  explains: *slowed
cooling:
  title: Every GPU overheats
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: >-
        Check the inlet temperature, the fan profile, blanking panels and air baffles. If they are in order,
        the chassis cannot cool these cards.
    - *by_the_host
hw_slowdown:
  title: The hardware is slowing its clocks
  points_to: host
  returns: if_it_persists
  remedy:
    - The card gives no reason; it is heat or power.
    - unless: guest
      do: Check the power leads, the supplies and the airflow.
    - *by_the_host
  explains: [slow_compute, slow_memory, slow_sm, p2p_slow, slow_allreduce, locked_clocks]
power_limit:
  title: The power limit is below the default
  points_to: software
  remedy:
    - unless: guest
      do: Restore it with `nvidia-smi -pl` or in the BMC.
    - when: guest
      do: Restore it with `nvidia-smi -pl`, or ask whoever runs the host.
    - If it is the site's policy, state it as `power_limit` in the order.
  explains: [slow_compute, odd_power, mixed_settings, slow_framework]
locked_clocks:
  title: Clocks are held low
  points_to: software
  remedy: Reset them as root (`nvidia-smi -rgc`, `-rmc` and `-rac`), and test again.
  explains: [slow_compute, slow_memory, slow_framework]

# Links

pcie_link:
  title: The PCIe link trained below what card and slot allow
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: out_of_reach
      do: >-
        Reseat the card, and check the riser and the slot's BIOS settings. Return the card if the fault
        follows it to another slot.
    - &retrain
      when: out_of_reach
      unless: guest
      do: Power-cycle the machine, so that the link trains anew, and test again.
    - *by_others
  explains: [link_drop, slow_host_copy, p2p_slow, slow_allreduce, pcie_replays, order_pcie]
link_drop:
  title: The PCIe link retrained lower under load
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: out_of_reach
      do: >-
        Reseat the card and replace its riser, which may fail only when warm. Return the card if the fault
        follows it to another slot.
    - *retrain
    - *by_others
  explains: [pcie_replays]
pcie_replays:
  title: The PCIe link is noisy
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: out_of_reach
      do: Reseat the card and replace its riser. If the errors stop one generation lower, the signal path is at fault.
    - *retrain
    - *by_others
  explains: [slow_host_copy, p2p_slow, slow_allreduce]
nvlinks_down:
  title: NVLinks are down
  points_to: card
  returns: if_it_persists
  remedy:
    - Reset the GPU or reboot, and test again.
    - unless: out_of_reach
      do: Reseat any bridges. Links that stay down need the supplier's service.
    - *by_others
  explains: [p2p_slow, slow_allreduce, no_peer_access, nvlink_errors, order_nvlinks, fabric_failed, fabric_degraded, silent_reading]
nvlink_errors:
  title: NVLink errors during the run
  points_to: card
  status: fail
  returns: if_it_persists
  remedy:
    - Reset the GPU, and test again.
    - unless: out_of_reach
      do: Reseat any bridges. Raise it with the supplier if the errors return.
    - *by_others
  explains: [p2p_slow, slow_allreduce, nccl_error, cuda_error, no_evidence, needs_reset, fabric_degraded, worn_link, silent_reading]
fabric_failed:
  title: The GPU has not joined the NVLink fabric
  points_to: host
  returns: if_it_persists
  remedy:
    - &refabric
      - Read Fabric Manager's log. Stop it, reset all the GPUs (`nvidia-smi -r`) and start it, or reboot. Then test again.
      - unless: guest
        do: If it persists, have the supplier service the baseboard or, in a rack, its switch trays and cables.
      - *by_the_host
  explains: [fabric_degraded, no_peer_access, p2p_slow, slow_allreduce, nccl_error, silent_reading]
fabric_degraded:
  title: The GPU's NVLink fabric is unhealthy
  points_to: host
  returns: if_it_persists
  remedy: *refabric
  explains: [no_peer_access, p2p_slow, slow_allreduce, nccl_error]
switch_fault:
  title: An NVSwitch had a fatal error
  points_to: host
  returns: if_it_persists
  remedy: *refabric
  explains: [nccl_error, cuda_error, environment_failed, environment_no_gpu, needs_reset]
switch_errors:
  title: An NVSwitch has logged errors
  points_to: host
  returns: if_it_persists
  remedy: Look the SXid up in NVIDIA's Fabric Manager guide, reboot and test again. Raise it with the supplier if it returns.
far_end:
  title: NVLinks to another GPU could not be judged
  points_to: host
  remedy: Links read as down when the GPU at their far end is in MIG mode or has failed. Turn MIG off there (`nvidia-smi -i GPU -mig 0`, as root) or have that GPU mended, and test them all again.
  explains: [order_unverified]
c2c_down:
  title: NVLink-C2C links to the CPU are down
  points_to: card
  returns: if_it_persists
  remedy: &superchip
    - unless: guest
      do: Power-cycle the machine, and test again. If it persists, have the supplier service the superchip.
    - *by_the_host
  explains: [slow_host_copy, c2c_errors]
c2c_errors:
  title: NVLink-C2C errors during the run
  points_to: card
  returns: if_it_persists
  remedy: *superchip
  explains: [slow_host_copy, cuda_error, environment_failed, environment_no_gpu, needs_reset]
no_peer_access:
  title: GPUs that NVLink joins have no peer access
  points_to: software
  remedy: Check that Fabric Manager runs and that the driver's NVLink options are at their defaults, then reboot.
  explains: [slow_allreduce, order_peer_access, slow_framework]
acs:
  title: ACS sends peer traffic through the CPU
  points_to: host
  remedy: Disable ACS in the BIOS, unless this host is to run virtual machines.
  explains: [p2p_slow, slow_allreduce]

# The order

order_model: &mismatch
  title: A card is not the model that was ordered
  points_to: order
  returns: "yes"
  remedy: Ask the supplier for what was ordered. If the order file is wrong, correct it and judge this run again.
  explains: [order_count]
order_count:
  <<: *mismatch
  title: The number of cards is not what was ordered
  remedy:
    - unless: guest
      do: Power-cycle the machine.
    - unless: out_of_reach
      do: Check that every card is seated and powered.
    - when: guest
      do: Check which cards the virtual machine is given.
    - Then ask the supplier. A card that is not part of the order goes under its `leave_out`.
  explains: [serial_not_found, nothing_tested]
order_pcie:
  <<: *mismatch
  title: A PCIe link is less than was ordered
  explains: [slow_slot]
order_nvlinks:
  <<: *mismatch
  title: Fewer NVLinks are up than were ordered
  explains: []
order_peer_access:
  <<: *mismatch
  title: The peer access that was ordered is not offered
  explains: []
order_mismatch:
  <<: *mismatch
  title: A card differs from the order
  explains: [ecc_off, mixed_vbios, mixed_settings, odd_property]
order_driver:
  title: The driver is not the version that was ordered
  points_to: software
  remedy: Install a driver in the order's range, and test again.
serial_not_on_note:
  title: A serial number is not on the delivery note
  points_to: order
  returns: "yes"
  remedy: Ask the supplier to account for this card; warranty claims go by serial number. If it replaced one that is on the note, record both serials in `repairs`.
  explains: [serial_not_found]
serial_not_found:
  title: Cards on the delivery note were not found
  points_to: order
  returns: "yes"
  remedy: Ask the supplier where these cards are.
serial_unknown:
  title: The card reports no serial number
  points_to: order
  remedy:
    - unless: out_of_reach
      do: Compare the label on the card with the delivery note.
    - when: out_of_reach
      do: Have the supplier confirm its serial number in writing.

# The server

ram_uncorrected:
  title: The RAM had an error that ECC could not correct
  points_to: host
  returns: "yes"
  remedy: &replace_dimm
    - unless: guest
      do: Find the DIMM in the BMC's event log or with the vendor's memory test, and have it replaced.
    - *by_the_host
  explains: [ram_corrected]
  explains_in_host: [ram_corrupt, load_corrupt]
ram_corrupt:
  title: The RAM returned wrong data
  points_to: host
  returns: "yes"
  remedy: *replace_dimm
  explains: [not_measured]
  explains_in_host: [load_corrupt, ram_corrected]
load_corrupt:
  title: The CPUs or the RAM gave wrong results under load
  points_to: host
  returns: "yes"
  remedy:
    - unless: guest
      do: Undo any overclock, read the BMC's event log, and have the supplier test the CPUs and DIMMs.
    - *by_the_host
ram_corrected:
  title: ECC is correcting many errors in the RAM
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Find the DIMM with `ras-mc-ctl --error-count` or in the BMC's event log. Reseat it, and replace it if the errors go on.
    - *by_the_host
ram_short:
  title: A NUMA node has less RAM than the others
  points_to: host
  returns: if_it_persists
  remedy: &count_dimms
    - unless: guest
      do: >-
        Look for a DIMM that is absent or switched off, in the BMC or with `sudo dmidecode -t memory`.
        Reseat it, or ask the supplier for it.
    - *by_the_host
  explains: [slow_ram, parts_changed]
  explains_in_host: [order_ram, less_ram]
order_ram:
  <<: *mismatch
  title: The host has less RAM than was ordered
  explains: []
  explains_in_host: [slow_ram]
less_ram:
  title: The host has less RAM than others of its model
  points_to: host
  returns: if_it_persists
  remedy: *count_dimms
  explains_in_host: [slow_ram]
order_cpu:
  <<: *mismatch
  title: The CPUs are not those that were ordered
  remedy:
    - unless: guest
      do: Check that the BIOS has every core on.
    - Ask the supplier. If the order file is wrong, correct it and judge this run again.
  explains: []
fewer_cpus:
  title: The host has fewer sockets or cores than others of its model
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Check that the BIOS has every core on, and that `lscpu` shows none offline. Then ask the supplier.
    - *by_the_host
other_build:
  title: Hosts of one product are built differently
  points_to: host
  remedy: Find out which build was bought, and state it under `server` in the order.
slow_ram:
  title: A NUMA node's RAM is slow
  points_to: host
  returns: if_it_persists
  remedy:
    - Test again on an idle host.
    - unless: guest
      do: Check that every memory channel has a DIMM, their speed, and the BIOS's power profile.
    - *by_the_host
disk_dead:
  title: A drive is not working
  points_to: host
  returns: if_it_persists
  remedy: Read the kernel log, and power-cycle the machine. Replace the drive if it stays so.
  explains: [disk_link, part_pcie_errors, part_gone]
  explains_in_host: [disks_missing, disk_untested]
disk_corrupt:
  title: A file came back from the disk with wrong data
  points_to: host
  returns: "yes"
  remedy:
    - unless: guest
      do: Find the drive beneath the folder, from the kernel log and `sudo nvme smart-log`, and replace it.
    - *by_the_host
  explains: [disk_untested]
disk_link:
  title: A drive's PCIe link trained below what drive and slot allow
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Reseat the drive and the backplane's cable. Return the drive if the fault follows it to another bay. A backplane that is narrow by design needs a waiver.
    - *by_the_host
  explains_in_host: [slow_disk]
disks_missing:
  title: The host has fewer drives than it should
  points_to: host
  returns: "yes"
  remedy:
    - unless: guest
      do: Reseat any that `lspci` does not show, then ask the supplier. Only NVMe drives are counted, and not those behind a RAID controller.
    - *by_the_host
slow_disk:
  title: A folder's disk is slow
  points_to: host
  returns: if_it_persists
  remedy: Test again with nothing else using it, and no RAID rebuild. Check how full and how hot the drives are, and replace one that stays slow.
disk_untested:
  title: A folder could not be tested
  points_to: software
  remedy: Install fio, and give as `disks` a folder that exists, has room and that this user may write to. After an I/O error, read the kernel log.

# Ports

driverless:
  title: A network card shows no RDMA port
  points_to: software
  remedy: Load its modules, such as mlx5_core and mlx5_ib, and read the kernel log. Without them NCCL uses TCP. A card that is not meant for RDMA needs a waiver.
  explains_in_host: [ports_missing]
port_down:
  title: A port is down
  points_to: host
  returns: if_it_persists
  remedy: >-
    Check its cable, its switch port and the subnet manager. If it is unused by design, state the
    expected ports under `network` in the order.
  explains: [port_errors, no_path, parts_changed]
port_slow:
  title: A port trained below its rate
  points_to: host
  returns: if_it_persists
  remedy: &swap_cable
    - unless: guest
      do: >-
        Clean and reseat its cable, and check the switch port's settings. Then swap the cable with a
        neighbour's, and test again: if the fault stays, it is the card.
    - *by_the_host
  explains: [port_errors, slow_path, slow_pair, parts_changed]
  explains_in_host: [slow_fabric]
ports_missing:
  title: The host has fewer working ports than it should
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Compare `ibstat` and `lspci` with what was bought. Reseat any card that is not shown, check the cables, then ask the supplier.
    - *by_the_host
port_link:
  title: A network card's PCIe link is slower than it should be
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Reseat the card, and check its slot, riser and BIOS settings. Return the card if the fault follows it to another slot.
    - *by_the_host
  explains: [slow_path, slow_pair]
  explains_in_host: [slow_fabric]
port_errors:
  title: A port's link has errors
  points_to: host
  returns: if_it_persists
  remedy: *swap_cable
  explains: [no_path, stalled_once, slow_path, slow_pair, path_untested]
part_pcie_errors:
  title: A part's PCIe link has errors
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Reseat the part and its riser or cable. Return it if the errors follow it to another slot.
    - *by_the_host
  explains: [part_gone, slow_path]
part_gone:
  title: A part stopped answering during the run
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: Read the kernel log, check the part's seating and cooling, and test again.
    - *by_the_host
counter_full:
  title: A port's error counter is full
  points_to: host
  remedy: It has had many errors, and can show no more. Clear it with `sudo perfquery -R` or a reboot, and test again.
locked_memory:
  title: Too little memory may be locked for RDMA
  points_to: software
  remedy: Set memlock to unlimited, in limits.conf, for slurmd and for containers, so that `ulimit -l` says so in a job.
  explains_in_host: [tcp_fallback, no_path]
no_gpudirect:
  title: GPUDirect RDMA is not available
  points_to: software
  remedy: Load nvidia_peermem, or use the open kernel modules, which offer DMA-BUF.
order_firmware:
  title: Firmware is not the version that was ordered
  points_to: software
  remedy: Install that version, or have the supplier do so, and test again.
  explains: [mixed_firmware]
mixed_firmware:
  title: Identical parts have different firmware
  points_to: software
  remedy: Bring them to one version, and test again.

# Between hosts

tcp_fallback:
  title: NCCL fell back to TCP
  points_to: software
  remedy:
    - Install rdma-core (libibverbs and its providers), let the user open /dev/infiniband, and unset NCCL_IB_DISABLE and NCCL_NET.
    - unless: no_container
      do: A container needs those devices and libraries too.
  explains: [no_path, slow_path, slow_pair, path_untested]
  explains_in_host: [slow_fabric]
path_corrupt:
  title: Data between hosts arrived wrong
  points_to: host
  returns: "yes"
  remedy: >-
    The links check their own data, so suspect the network card, its PCIe path and GPUDirect. Turn ACS
    off or set the IOMMU to pass-through, replace the card if it stays, and test again.
  explains: [pair_corrupt, path_untested]
pair_corrupt:
  title: Data between two hosts arrived wrong
  points_to: host
  remedy: >-
    Either end may have spoilt it. Test both again among sound hosts: if that names one, the other is
    cleared. If not, check ACS and the IOMMU on both, record that as a repair, and test again.
  explains: [path_untested]
fabric_corrupt:
  title: An all-reduce over hosts gave wrong sums
  points_to: host
  remedy: Any host of the ring may be the cause. Test each half of them as a fleet, and halve the one that fails.
  explains: [path_untested]
no_path:
  title: A port is up and does not carry data
  points_to: host
  returns: if_it_persists
  remedy: >-
    Read NCCL's warnings in the stage's log. Check that its cable goes to its rail's switch, its partition
    key or RoCE address, and `ulimit -l`. Then swap its cable with a neighbour's, and test again.
  explains: [slow_path, slow_pair, path_untested]
bad_route:
  title: Two sound ports are bad with each other
  points_to: host
  remedy: Suspect the switches between them, and their links and routes. `ibtracert` shows the way.
stalled_once:
  title: A transfer between hosts stopped, and later ones passed
  points_to: host
  remedy: >-
    A job would have died of it. Read NCCL's warnings in the stage's log on both hosts, and the
    switches' counters, then test again.
slow_path:
  title: A port carries less than it should
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: guest
      do: >-
        The test cannot tell the card from its transceiver, cable and switch port. Clean and reseat the cable,
        then swap it with a neighbour's, and test again: if the fault stays, it is the card or its PCIe path.
    - *by_the_host
  explains: [slow_pair]
  explains_in_host: [slow_fabric]
slow_pair:
  title: The path between two hosts is slow
  points_to: host
  remedy: >-
    Its partner is not proven sound, so either end may be the cause, or what lies between. Test again
    among three or more hosts at once. If every pair is slow, suspect what all share: the MTU, ACS, the
    IOMMU and GPUDirect.
  explains_in_host: [slow_fabric]
slow_fabric:
  title: The all-reduce over hosts is slow
  points_to: host
  remedy: >-
    Its ports passed in pairs, so suspect the links between switches, other traffic, or ports that share
    a PCIe uplink. Test the hosts of one switch as a fleet, on a quiet network.
no_partner:
  title: The host met no other
  points_to: host
  remedy: Bring the other hosts up, check that all see the same `results` folder, and `resume` the fleet's run.
  explains: [no_evidence]
no_interface:
  title: The network interface cannot be used
  points_to: host
  remedy: Give an `interface` that every host has, and that is up (`ip link` lists them).

# Stages that did not finish

busy:
  title: Another process was using the GPU
  points_to: software
  remedy: Speed was not judged. Wait for the other process or stop it (`nvidia-smi` lists it), and test again.
  explains: [no_evidence, out_of_memory, memory_not_covered, order_unverified, not_measured]
peer_lost:
  title: Another GPU fell off the bus
  points_to: host
  remedy: Deal with the GPU that was lost, and test again.
  explains: [no_evidence]
timeout:
  title: A stage hung, and was stopped at its deadline
  points_to: software
  remedy:
    - Read the stage's log, and look for Xids in the kernel log. A GPU that hangs again after a reboot is suspect.
    - unless: [one_gpu, nvlink, guest, acs_off]
      do: A hang between GPUs may come from ACS.
    - unless: [one_gpu, nvlink, guest, iommu_direct]
      do: An IOMMU that translates can hang copies between GPUs.
    - On a slow machine, raise `timeout`.
  explains: [no_evidence, order_unverified]
stood_still:
  title: The load stood still for a while
  points_to: software
  remedy: >-
    If the job or its virtual machine was paused, `resume` or test again. Otherwise the GPU froze: look
    for Xids in the kernel log. A GPU that freezes again after a reboot is suspect.
crashed:
  title: A stage crashed
  points_to: software
  remedy: Read the stage's log, and look in the kernel log for Xids and the out-of-memory killer. Then test again.
  explains: [no_evidence, order_unverified]
interrupted:
  title: The run was interrupted
  points_to: record
  remedy: Finish it with `resume`.
  explains: [no_evidence, order_unverified]
cuda_error:
  title: CUDA reported an error
  points_to: software
  remedy: Read the stage's log, reboot and test again. An error that returns on this GPU alone points to the card.
  explains: [no_evidence, nothing_tested, order_unverified, xid]
nccl_error:
  title: NCCL reported an error
  points_to: software
  remedy:
    - Read NCCL's warnings in the stage's log.
    - unless: no_container
      do: A container needs a larger /dev/shm (`--shm-size 1g`).
nvls_error:
  title: NCCL could not set up NVLink SHARP (NVLS)
  points_to: software
  remedy:
    - This usually means that Fabric Manager was restarted without a reset of the GPUs.
    - unless: guest
      do: Stop Fabric Manager, reset every GPU (`nvidia-smi -r`) and start it again; or reboot.
    - NCCL_NVLS_ENABLE=0 lets jobs run meanwhile, with a slower all-reduce.
    - *by_the_host
out_of_memory:
  title: There was not enough free memory
  points_to: software
  remedy: Stop whatever holds GPU or host memory, and test again.
watchdog:
  title: The display's watchdog stopped a kernel
  points_to: software
  remedy: Test from a text console, or with the display on another card.
kernel_refused:
  title: A kernel did not compile or start
  points_to: software
  remedy: Read the stage's log. If the kernel is one that you added to the sweep, correct it or its launch shapes.
bug:
  title: gpuaccept failed
  points_to: software
  remedy: This says nothing of the card. Report it to gpuaccept's maintainers, with the stage's log.
  explains: [no_evidence]
hidden:
  title: Cards that were to be tested are hidden from this process
  points_to: software
  remedy: Test where all the GPUs are visible, or name the subset with `gpus`.
  explains: [nothing_tested]

# Symptoms that nothing above explains

slow_host:
  title: Every GPU of the host is slower than the fleet's
  points_to: host
  returns: if_it_persists
  remedy:
    - Compare its clocks, power and temperatures under load with another host's.
    - unless: guest
      do: >-
        Check its BMC's power policy, its firmware and its cooling, and test again. Raise it with the
        supplier if it stays slow.
    - *by_the_host
slow_memory:
  title: GPU memory is slow
  points_to: card
  returns: if_it_persists
  remedy: Reset any clock locks (`nvidia-smi -rmc`) and test again on an idle machine. Return the card if it stays slow.
  explains: [p2p_slow, slow_allreduce]
slow_sm:
  title: An SM is slower than the others
  points_to: card
  returns: if_it_persists
  remedy: Test again on an idle machine. Return the card if the same SM is slow.
  explains: [slow_compute, slow_framework]
slow_compute:
  title: The GPU computes slowly
  points_to: card
  returns: if_it_persists
  remedy: Reset any clock locks (`nvidia-smi -rgc`), rule out cooling and power, and test again. Return the card if it stays slow.
  explains: [slow_framework]
slow_host_copy:
  title: Copies between host and GPU are slow
  points_to: host
  returns: if_it_persists
  remedy:
    - Test with the CPUs and memory of the GPU's NUMA node allowed, on an idle host.
    - unless: guest
      do: Check that every memory channel is filled.
    - unless: [guest, iommu_direct, integrated]
      do: Boot with iommu=pt.
    - unless: out_of_reach
      do: Check any switch or riser above the slot.
    - *by_others
  explains: [p2p_slow, slow_allreduce]
p2p_slow:
  title: Copies between GPUs are slow
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: pcie
      do: For copies over NVLink, reset the GPUs.
    - unless: [pcie, out_of_reach]
      do: Reseat any bridges.
    - *peer_settings
    - unless: guest
      do: Test again, and raise it with the supplier if it stays slow.
    - *by_the_host
  explains: [slow_allreduce, slow_framework]
shared_path:
  title: Copies collapse when several GPUs make them at once
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: [nvlink, guest]
      do: For a switch, check its uplink and its firmware. For a socket, check that every memory channel is filled.
    - *peer_settings
    - unless: pcie
      do: For copies over NVLink, reset the GPUs.
    - unless: guest
      do: Test again on an idle host, and raise it with the supplier if it persists.
    - *by_the_host
  explains: [slow_allreduce, slow_framework]
slow_allreduce:
  title: Collectives are slow
  points_to: host
  returns: if_it_persists
  remedy:
    - unless: nccl_defaults
      do: Unset any NCCL_ variables.
    - unless: nccl_debug
      do: Test again with NCCL_DEBUG=INFO.
    - NCCL's messages in the stage's log show which paths it takes.
    - unless: pcie
      do: If subsets point to a GPU, reset it. Otherwise restart Fabric Manager, if there is one, and reset them all.
    - *peer_settings
    - unless: [nvlink, nccl_p2p_off]
      do: If it is fast with NCCL_P2P_DISABLE=1, this CPU carries peer traffic badly, and users need that setting.
    - unless: guest
      do: Raise it with the supplier if it stays slow.
    - *by_the_host
  explains: [slow_framework]
slow_launch:
  title: Kernels are slow to launch
  points_to: host
  remedy:
    - unless: guest
      do: Test on an idle host, with the CPU governor set to performance.
    - when: guest
      do: Test again while the virtual machine and its host are idle.
odd_power:
  title: Power under load is outside its limits
  points_to: card
  remedy: Compare the burn's clocks and throttle reasons with those of other cards.
running_hot:
  title: The GPU runs hot
  points_to: host
  remedy:
    - unless: guest
      do: Check the airflow and the inlet temperature.
    - unless: [burn_in, heat_soaked]
      do: Run the level burn-in, which heat-soaks the chassis.
    - *by_the_host
slow_slot:
  title: The slot is slower than the card
  points_to: host
  remedy:
    - unless: out_of_reach
      do: Move the card to a faster slot if host copies matter.
    - when: module
      unless: guest
      do: >-
        The server's design sets this link: ask the supplier if host copies matter.
    - when: guest
      do: Ask whoever runs the host for a faster link if host copies matter.
    - If this is what was bought, state it as `pcie` in the order.
remap_pending:
  title: A memory repair is waiting for a reset
  points_to: card
  remedy: Reset the GPU (`nvidia-smi -r`) or reboot, and test again. One repair is not grounds for a return.
  explains: [needs_reset, ecc_corrected]
ecc_corrected:
  title: Many corrected memory errors during the run
  points_to: card
  returns: if_it_persists
  remedy:
    - Reset the GPU, so that it can repair the weak rows.
    - &thoroughly
      - unless: burn_in
        do: Then run the level burn-in.
      - when: burn_in
        do: Then test again.
worn_memory:
  title: The card has a history of memory errors
  points_to: card
  returns: if_it_persists
  remedy:
    - Reset the GPU.
    - *thoroughly
    - If the card was sold as new, ask the supplier about its history.
worn_sram:
  title: The card's SRAM errors have passed NVIDIA's threshold
  points_to: card
  returns: "yes"
  remedy: No reset clears this. Send the supplier this report and the output of nvidia-bug-report.sh.
worn_link:
  title: An NVLink has had errors before
  points_to: card
  returns: if_it_persists
  remedy:
    - A link that keeps recovering, or passes errors on, may fail within days. Note the count.
    - *thoroughly
    - Raise it with the supplier if the count has risen, or if the machine was sold as new.
needs_reset:
  title: The driver asks for a reset
  points_to: software
  remedy: Reset the GPU or reboot, and test again.
xid:
  title: The driver logged a GPU error
  points_to: software
  remedy: Look the Xid up in NVIDIA's catalogue, and test again. One that returns on this GPU alone points to the card.
earlier_xid:
  title: The GPU had a serious error before this run
  points_to: card
  returns: if_it_persists
  remedy:
    - Read the kernel log, and reboot.
    - *thoroughly
odd_property:
  title: The card differs from its model in one property
  points_to: card
  remedy: It may be a variant, or a modified card. Ask the supplier, and compare the part number with the invoice.
ecc_off:
  title: ECC is off
  points_to: software
  remedy: Turn it on (`nvidia-smi -e 1`), reboot and test again. If it is to stay off, state that as `ecc` in the order.
  explains: [mixed_settings, silent_reading]
pending_change:
  title: A change of mode is waiting for a reboot
  points_to: software
  remedy: Reboot and test again, so that the report describes the card as it will run.
clock_offset:
  title: The card is not at stock clocks
  points_to: software
  remedy: Remove the clock offsets, and test again.
mixed_vbios:
  title: Identical cards have different VBIOS versions
  points_to: software
  remedy:
    - unless: guest
      do: Ask the server's vendor for its firmware bundle, and bring all cards to one version.
    - when: guest
      do: Ask whoever runs the host to bring all cards to one version.
  explains: [silent_reading]
silent_reading:
  title: The card does not give a reading that its siblings give
  points_to: card
  returns: if_it_persists
  remedy:
    - What it does not report was not judged. Reset the GPU or reboot, and test again.
    - unless: guest
      do: If it stays silent, send the supplier the output of `nvidia-smi -q` for it and for a sibling.
    - *by_the_host
mixed_driver:
  title: The host's driver differs from the fleet's
  points_to: software
  remedy: Bring every host to one driver version.
mixed_hosts:
  title: Identical hosts are set up differently
  points_to: software
  remedy:
    - unless: guest
      do: Bring them to one firmware bundle, one BIOS profile and one system image.
    - when: guest
      do: Bring them to one kind of virtual machine and one system image.
mixed_settings:
  title: Identical cards are set up differently
  points_to: software
  remedy:
    - Set them alike with nvidia-smi.
    - unless: guest
      do: For BAR1, enable Above 4G Decoding and Resizable BAR in the BIOS.
    - when: guest
      do: The size of BAR1 is set by whoever runs the host.
memory_not_covered:
  title: Part of the memory could not be tested
  points_to: software
  remedy: Stop whatever holds GPU memory, a desktop included, and test again.
limit_missed:
  title: A figure is outside its limit
  points_to: card
  returns: if_it_persists
  remedy: Check that the limit suits this machine, and test again.
part_corrupt:
  title: A part returned wrong data
  points_to: host
  returns: "yes"
  remedy:
    - unless: guest
      do: Replace the part, and test again.
    - *by_the_host
part_limit_missed:
  title: A part's figure is outside its limit
  points_to: host
  returns: if_it_persists
  remedy:
    - Check that the limit suits this part, and test again on an idle host.
    - unless: guest
      do: Reseat or replace the part if it stays.
    - *by_the_host
host_limit_missed:
  title: A figure of the host is outside its limit
  points_to: host
  returns: if_it_persists
  remedy: Read the stage's log, check that the limit suits this machine, and test again on an idle host.

# A site's own stages

command_rejects:
  title: The site's own test failed
  points_to: host
  returns: if_it_persists
  status: fail
  remedy: Read the command's output in the stage's log, and test again.
command_failed:
  title: The site's command did not succeed
  points_to: software
  remedy: Read the command's output in the stage's log. Mend what it found, and test again. If the command itself must change, start a new run, or record the change in `repairs`.
command_hung:
  title: The site's command was stopped at its deadline
  points_to: software
  remedy: Read the command's output in the stage's log, and look for Xids in the kernel log. If it only needs longer, raise that stage's `timeout`.
command_not_given:
  title: The site's command, or the user's interpreter, was not given again
  points_to: record
  remedy: Resume with the config file that declares this stage, or that gives `frameworks`.

# The users' own frameworks

environment_broken:
  title: A user's environment does not start
  points_to: software
  remedy:
    - Check the path, which must be of Python 3.8 or later, and mend the environment. The stage's log has its whole error.
    - &another_path If the path itself must change, start a new run, or record the change in `repairs`.
environment_empty:
  title: A user's environment lacks the framework to test
  points_to: software
  remedy: [Give the Python that the users' jobs run in., *another_path]
environment_cpu_only:
  title: A user's framework is built for the CPU only
  points_to: software
  remedy: Install its CUDA build in that environment.
environment_too_new:
  title: A user's framework is too new for the driver
  points_to: software
  remedy: >-
    Upgrade the driver, or install a build for a CUDA version that it supports. Look for another driver's
    libcuda in LD_LIBRARY_PATH.
environment_no_gpu:
  title: A user's framework cannot use the GPU
  points_to: software
  remedy: >-
    Install a build for this card and driver. If the environment is a container, check that it is given the
    GPUs and the driver's libraries.
environment_failed:
  title: A user's framework failed while it ran
  points_to: software
  remedy: Read the stage's log. If it fails on one card and not on others of its model, suspect that card.
environment_partial:
  title: Part of a user's environment does not work
  points_to: software
  remedy: >-
    Mend it if jobs need that part, or else waive this. Triton, and so torch.compile, needs a C compiler and
    Python's headers on the node.
unrepeatable:
  title: A user's framework does not repeat its results
  points_to: software
  remedy: >-
    Either the software is not deterministic, or the card errs all the time. Try the environment on another
    card of the model, and this card with `level=burn-in`. If it is the software, try another version of the
    framework, and unset variables that tune it.
  explains: [not_measured]
results_changed:
  title: The same card and software gave other results than before
  points_to: card
  returns: if_it_persists
  remedy: >-
    Unless the environment was rebuilt with the same version numbers, one of the two runs was wrong. Test
    the card beside others of its model.
slow_framework:
  title: A user's framework is slow
  points_to: software
  remedy: >-
    If the card's own `compute` figures are good, look at the environment: its build, its libraries, and
    the CPUs that it may use. Otherwise suspect the card.

# Against the previous run

regression:
  title: Slower than in the previous run
  points_to: software
  remedy: >-
    Test again on an idle machine. If the drop stays, undo the changes that the report lists, one at a
    time: settings first, since a reboot loses them, then the driver. With no change, suspect the part.
creep:
  title: The card has grown slower since its first accepted runs
  points_to: card
  returns: if_it_persists
  on_all: host_creep
  remedy: >-
    See its course with `gpuaccept trend --serial SERIAL`. Check its cooling, and test
    again on an idle machine. If it goes on falling, raise it with the supplier while the warranty lasts.
host_creep:
  title: The host has grown slower since its first accepted runs
  points_to: host
  remedy: >-
    See its course with `gpuaccept trend --host HOST`. Check its cooling and what else runs on it, and
    for a drive how full and how worn it is. Then test again on an idle machine.
parts_changed:
  title: The host's parts are not those of the previous run
  points_to: host
  remedy: Check that each part that came or went was meant to.
cards_changed:
  title: The cards are not those of the previous run
  points_to: host
  remedy:
    - Check the serial numbers against your records.
    - unless: burn_in
      do: Judge a new card on its own, at the level burn-in.
libraries_changed:
  title: The CUDA libraries differ from the previous run's
  points_to: software
  remedy: To test the driver alone, measure both sides with one installation of gpuaccept and the same extra.
not_comparable:
  title: The runs cannot be compared in full
  points_to: record
  remedy: Compare with an untouched run of the same cards, measured by the same method and settings.

# Gaps in the evidence, and in what it is judged against

reading_failed:
  title: The driver could not read the card
  points_to: card
  returns: if_it_persists
  remedy: Look for Xids in the kernel log, power-cycle the host, and measure it with `gpuaccept run`.
tool_failed:
  title: A tool stopped with an error
  points_to: software
  remedy: Its message says why. Most often the driver is too old for the tool, or a container was given no GPU. Mend that, and run it again.
  explains: [nothing_tested, order_unverified]
test_failed:
  title: A test in the logs failed
  points_to: host
  returns: if_it_persists
  remedy: Ask the supplier what was repaired, and for a later log in which it passes. Measure the machine with `gpuaccept run`, which names the part.
test_warned:
  title: A test in the logs gave a warning
  points_to: software
  remedy: Its message says what to set right. Do that, and run it again.
text_unread:
  title: The logs hold a result that was not read
  points_to: record
  remedy: Read those lines yourself, under the logs in the report or in the file. They were not judged.
log_cut:
  title: A log is cut short
  points_to: record
  remedy: Ask for the tool's whole output, saved to a file. If that is all it printed, it hung or was stopped.
data_unchecked:
  title: A test's data was never checked
  points_to: record
  remedy: A speed says nothing of the results. Ask for a log with the tool's check on, such as nccl-tests with `-c 1`.
logs_contradict:
  title: The logs contradict each other
  points_to: record
  remedy: Import only logs of one machine and one day together, or measure it with `gpuaccept run`.
log_unread:
  title: Part of a log could not be read
  points_to: record
  remedy: Ask for the tool's whole output, saved to a file and not pasted.
not_in_logs:
  title: The logs do not cover everything
  points_to: record
  remedy: Measure the machine with `gpuaccept run`, or import more logs. `--stages` judges only what they hold.
  explains: [nothing_tested, order_unverified]
unknown_stage:
  title: The run has a stage that this version cannot judge
  points_to: record
  remedy: Judge it with the version of gpuaccept that measured it, or a later one. For a site's stage, give its config.
  explains: [no_evidence, unknown_metric]
unknown_metric:
  title: The evidence holds figures that this version cannot judge
  points_to: record
  remedy: Judge it with the version of gpuaccept that measured it, or a later one.
path_untested:
  title: A transfer between hosts gave no figure
  points_to: record
  remedy: Mend what stopped it, which may be in the other host, and run the retest.
not_measured:
  title: A test gave no result that can be trusted
  points_to: software
  remedy: Read the stage's log, and test again. If it recurs on a healthy card, report it to gpuaccept's maintainers.
no_evidence:
  title: Evidence is missing
  points_to: record
  remedy: Measure what is missing with `resume`, or test again.
  explains: [nothing_tested, order_unverified, order_untested]
nothing_tested:
  title: No GPU was tested
  points_to: software
  remedy: Check `gpus`, the order's `leave_out`, CUDA_VISIBLE_DEVICES and the devices that the container or job is given.
order_unverified:
  title: Part of the order could not be checked
  points_to: order
  remedy: Test where the reading is available, such as on bare metal, or check it another way and take it out of the order file.
order_untested:
  title: Part of the order needs a stage that has not been run
  points_to: record
  remedy: Run the retest and merge it in, or test at a level that has the stage.
burn_short:
  title: The burn that the order demands has not been run
  points_to: record
  remedy: Run it on all the host's cards at once, and merge that run; or `resume` with that `burn`.
order_hosts:
  title: The order does not cover this host
  points_to: order
  remedy: Add it to the order's `hosts`, or give the machine its name with `host`.
unused_limit:
  title: A limit was not applied
  points_to: record
  remedy: Check its metric and model, and that the stage which measures it was run.
looser_than_order:
  title: A limit in the settings is looser than the order's
  points_to: order
  remedy: The settings' limit was applied. Take it out and judge again to hold the delivery to the order, or have the order amended.
unfit_baseline:
  title: The baseline was not used
  points_to: record
  remedy: Learn a baseline from measured runs on cards of this model.
stale_waiver:
  title: A waiver is expired or unused
  points_to: record
  remedy: Renew it, correct it or remove it.
